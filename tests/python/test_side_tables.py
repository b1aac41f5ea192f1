"""Tables that go with the matrices: --obs, manifests and gene maps."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from sample_files import cosmx, ids_for, table_of, tenx_folder, write_bytes
from studies import as_list, assert_values, counts, gene_names, normalized, read, run, save, study


def write(path, text, encoding="utf-8"):
    return write_bytes(path, text.encode(encoding))


def column(cells, name):
    return as_list(cells.obs[name])


def named(path, names, seed=0):
    cells = study(counts(len(names), seed=seed))
    cells.obs_names = names
    return save(cells, path)


OBS = {
    "pandas": ",type,donor\nAC-1,T,1\nzz,B,1\nAA-1,'=1+1,2\n",
    "R": '"type"\t"donor"\n"AC-1"\t"T"\t1\n"AA-1"\t"=1+1"\t2\n',
    "write.table": '"type" "donor"\n"AC-1" "T" 1\n"AA-1" "=1+1" 2\n',
    "col.names=NA": '"" "type" "donor"\r\n"AC-1" "T" 1\r\n"AA-1" "=1+1" 2\r\n',
    "spaces": 'cell type donor note\nAC-1 T 1 "a, b"\nAA-1 =1+1 2 \n',
    "R, through a spreadsheet": "type,donor,\nAC-1,T,1\nAA-1,=1+1,2\n",
    "spreadsheet": '\ufeffA, 2;;\r\n;\r\nDonor;Cell; TYPE \r\n1;AC-1;T\r\n\r\n2;AA-1;"=1+1"\r\n;;',
    "typed": 'cell, type, donor\nAC-1, "T", 1\nAA-1, =1+1, 2\n',
    "dots": "cell,type,donor\nAC.1,T,1\nAA.1,=1+1,2\n",
    "no suffix": "cell,type,donor\nAC ,T,1\nAA,=1+1,2\nAC ,T,1\nAG,,\n",
    "prefixed": "n,cell,type,donor\n1,a_AC-1,T,1\n2,a_AA-1,=1+1,2\n3,b_AG-1,B,3\n",
}


@pytest.mark.parametrize("name", OBS)
def test_obs_as_tools_save_it(tmp_path, capfd, name):
    path = named(tmp_path / "a.h5ad", ["AA-1", "AC-1", "AG-1"])
    obs = write(tmp_path / ("obs.gz" if name == "R" else "obs"), OBS[name])
    found = read(path, obs=obs, label_key="type", batch_key="donor")
    assert column(found, "label") == ["=1+1", "T", None]
    assert column(found, "batch") == ["2", "1", None]
    assert f"has rows for {3 if name == 'no suffix' else 2} of its 3" in capfd.readouterr().err


@pytest.mark.parametrize("more", [("", ""), (' "mito"', " 1,5"), (' "n o"', ' "a;b"')])
def test_names_between_spaces_stay_whole(tmp_path, more):
    path = save(study(counts(4)), tmp_path / "a.h5ad")
    fields = ['"T cell, CD4"', r'"a \"big\" one"', "NA", '""']
    rows = "".join(f'"c{at}" {field}{more[1]}\n' for at, field in enumerate(fields))
    obs = write(tmp_path / "obs.txt", f'"cell type"{more[0]}\n{rows}')
    found = read(path, obs=obs, label_key="cell type")
    assert column(found, "label") == ["T cell, CD4", 'a "big" one', None, None]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("cell type donor\nc0 NK x\nc1 T cell y\n", "spaces part its fields, and line 3 has 4"),
        ("cell type donor\nc0 NK x\nc1 y\n", "spaces part its fields, and line 3 has 2"),
        ("bc type\nc0 T cell\nc1 B cell\n", "spaces part its fields, and line 2 has 3"),
        ('"type"|"n"\n"c0"|"T"|1\n', "no tab, comma, semicolon or space parts its fields"),
    ],
)
def test_unclear_fields_are_refused_with_the_cause(tmp_path, table, cause):
    path = save(study(counts(2)), tmp_path / "a.h5ad")
    with pytest.raises(RuntimeError, match=cause):
        read(path, obs=write(tmp_path / "obs.txt", table), label_key="type")


@pytest.mark.parametrize(
    ("table", "batches"),
    [
        ('"file" "batch" "layer"\n"s 1.h5ad" "NA" NA\n"s 2.h5ad" NA "X"\n', {"NA", "s 2"}),
        ("file\ns 1.h5ad\ns 2.h5ad\n", {"s 1", "s 2"}),
    ],
)
def test_spaces_and_gaps_in_a_manifest(tmp_path, table, batches):
    for at in (1, 2):
        save(study(counts(3, seed=at)), tmp_path / f"s {at}.h5ad")
    assert set(column(read(write(tmp_path / "list.txt", table)), "batch")) == batches


def test_slips_that_cannot_be_seen_make_no_new_label(tmp_path):
    path = save(study(counts(5)), tmp_path / "a.h5ad")
    table = "cell,type\xa0\nc0,T\xa0cell\nc1,T cell\nc2, T cell \nc3,B⁺\nc4, \n"
    found = read(path, obs=write(tmp_path / "obs.csv", table), label_key="type")
    assert column(found, "label") == ["T cell"] * 3 + ["B⁺", None]


def test_obs_goes_before_the_files_own_columns(tmp_path):
    path = save(study(counts(2), type=["a", "b"], donor=["x", "y"]), tmp_path / "a.h5ad")
    obs = write(tmp_path / "obs.txt", "cell\ttype\nc1\tγδ T\n", "utf-16")
    found = read(path, obs=obs, label_key="type", batch_key="donor")
    assert (column(found, "label"), column(found, "batch")) == ([None, "γδ T"], ["x", "y"])


@pytest.mark.parametrize(
    "table",
    [
        "cell,sample,type\nAA,b,NK\nAA,a,T\nAC,a,B\n",
        "cell,type\nb_AA,NK\na_AA,T\na_AC,B\n",
        "cell,type\nAA-b,NK\nAA-a,T\nAC-a,B\n",
    ],
)
def test_barcodes_that_repeat_across_files(tmp_path, table):
    paths = [named(tmp_path / f"{name}.h5ad", ["AA", "AC"], ord(name)) for name in "ab"]
    obs = write(tmp_path / "obs.csv", table)
    assert column(read(*paths, obs=obs, label_key="type"), "label") == ["T", "B", "NK", None]
    assert column(read(paths[1], obs=obs, label_key="type"), "label") == ["NK", None]


@pytest.mark.parametrize(("others", "label"), [(1, None), (10, "B")])
def test_a_barcode_of_another_sample_lends_no_label(tmp_path, others, label):
    """Unless so many do that the file must be a merger."""
    path = save(study(counts(30)), tmp_path / "a.h5ad")
    rows = [f"c{cell},b,B" if cell < others else f"c{cell},a,T" for cell in range(30)]
    obs = write(tmp_path / "obs.csv", "\n".join(["cell,sample,type", *rows]))
    found = read(path, obs=obs, label_key="type")
    assert column(found, "label") == [label] * others + ["T"] * (30 - others)


@pytest.mark.filterwarnings("ignore")
def test_a_cohorts_table_serves_a_file_that_has_few_of_its_rows(tmp_path):
    paths = [named(tmp_path / f"{name}.h5ad", ["AA-1", "AC-1"], ord(name)) for name in "ab"]
    rows = [f"z_{at},other" for at in range(10000)]
    rows[1:4] = ["b_AC-1,NK", "a_AA-1,T", "a_AC-1,B"]
    obs = write(tmp_path / "obs.csv", "\n".join(["cell,type", *rows]))
    assert column(read(*paths, obs=obs, label_key="type"), "label") == ["T", "B", None, "NK"]


def test_obs_in_the_files_order_may_repeat_names(tmp_path):
    obs = write(tmp_path / "obs.csv", "cell,type\nAA,T\nAA,B\n")
    found = read(named(tmp_path / "a.h5ad", ["AA", "AA"]), obs=obs, label_key="type")
    assert column(found, "label") == ["T", "B"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("cell,type\nAA,T\nAC,B\nAA,B\n", "lines 2 and 4 are both for the cell 'AA'; add a column"),
        ("cell,type\nAA,T\n", r"line 2 is for 'AA', which is a cell of both .*a\.h5ad and .*b\.h5"),
        ("cell,type\nx,T\n", "no row is for a cell of .*'AA', 'AC'; line 2 has 'x', 'T'"),
        ("cell,type\nAA,T,x\n", "line 2 has 3 fields, but the header has 2"),
        ('cell,type\nAA,"T\nAC,B\n', "line 2 opens a quote"),
        ("cell,type,type\nAA,T,B\n", "line 1 has two columns 'type'"),
        ("cell,kind\na_AA,T\nb_AA,T\n", "no column 'type'; it has 'cell', 'kind'"),
        ("cell,type\n", "no rows"),
    ],
)
def test_bad_obs(tmp_path, table, cause):
    paths = [named(tmp_path / f"{name}.h5ad", ["AA", "AC"], ord(name)) for name in "ab"]
    with pytest.raises(RuntimeError, match=cause):
        read(*paths, obs=write(tmp_path / "obs.csv", table), label_key="type")


FOVS = [1] * 300 + [2] * 130 + [10] * 100
PLACES = pd.DataFrame({"fov": FOVS, "cell_ID": pd.Series(FOVS).groupby(FOVS).cumcount() + 1})
PLACES["type"] = np.random.default_rng(0).choice(["T", "B", "NK"], len(FOVS))


def spelt(pattern):
    return [pattern.format(**row) for row in PLACES.to_dict("records")]


def cosmx_metadata(folder, rows=PLACES):
    rows = rows.sample(frac=1, random_state=0).assign(Area=np.arange(len(rows)) % 7)
    return write(folder / "metadata_file.csv", rows.to_csv(index=False))


@pytest.mark.parametrize("ranks", [0, 2])
def test_cosmx(tmp_path, ranks):
    values = counts(len(FOVS), 30)
    path = cosmx(tmp_path / "exprMat_file.csv.gz", table_of(values), FOVS)
    found = read(path, obs=cosmx_metadata(tmp_path), label_key="type", batch_key="fov", ranks=ranks)
    assert_values(found, normalized(values))
    assert column(found, "cell") == spelt("{cell_ID}_{fov}")
    assert (column(found, "label"), column(found, "batch")) == (spelt("{type}"), spelt("{fov}"))


@pytest.mark.parametrize(
    ("start", "names"),
    [
        ("sample,barcode\na,AA\na,AC", ["a_AA", "a_AC"]),
        ("barcode,batch\nAA,1\nAC,1", ["AA", "AC"]),
        ('"","cell_ID","fov","cell"\n"1",7,2,"c_1_2_7"\n"2",7,3,"c_1_3_7"', ["7_2", "7_3"]),
    ],
)
def test_a_matrix_with_several_keys(tmp_path, start, names):
    lines = zip(start.split("\n"), ["A,B,C", "1,0,2", "3,4,5"])
    found = read(write(tmp_path / "a.csv", "\n".join(map(",".join, lines))))
    assert_values(found, normalized([[1, 0, 2], [3, 4, 5]]))
    assert column(found, "cell") == names


@pytest.mark.parametrize("kept", [slice(None), slice(300), slice(290, 440)])
@pytest.mark.parametrize("pattern", ["{cell_ID}_{fov}", "{fov}-{cell_ID}", None])
def test_a_key_of_several_columns(tmp_path, capfd, pattern, kept):
    """Without a pattern, the cells are only numbered, and the file has the columns too."""
    cells = study(counts(len(FOVS)))
    cells.obs = pd.DataFrame(index=spelt(pattern)) if pattern else PLACES.iloc[:, :2].rename(str)
    path = save(cells[kept].copy(), tmp_path / "a.h5ad")
    found = read(path, obs=cosmx_metadata(tmp_path), label_key="type")
    assert column(found, "label") == spelt("{type}")[kept]
    assert "'fov'" in capfd.readouterr().err


def test_keys_as_pandas_and_people_respell_them(tmp_path):
    path = write(tmp_path / "a.csv", "FOV,Cell Id,A,B\n1.0,0.0,9,9\n1.0,2.0,1,2\n2.0,2.0,3,4\n")
    obs = write(tmp_path / "obs.csv", "type, fov ,cell_ID \nB,2,2.0\nT,1,2.0\nNK,2,3.0\n")
    found = read(path, obs=obs, label_key="type")
    assert (column(found, "cell"), column(found, "label")) == (["2_1", "2_2"], ["T", "B"])
    found = read(named(tmp_path / "a.h5ad", ["2_2", "3_2"]), obs=obs, label_key="type")
    assert column(found, "label") == ["B", "NK"]


def test_numbered_cells_are_not_taken_for_ids(tmp_path):
    cells = study(counts(300))
    cells.obs = PLACES.iloc[:300, :2][::-1].set_axis(list(map(str, range(1, 301))))
    path, obs = save(cells, tmp_path / "a.h5ad"), cosmx_metadata(tmp_path, PLACES[:300])
    assert column(read(path, obs=obs, label_key="type"), "label") == spelt("{type}")[:300][::-1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("names", [["p_1_AA-1", "p_2_AA-1", "p_2_AC-1"], ["AA-1", "AA-1", "AC-1"]])
def test_a_merged_file_and_a_table_of_samples_and_barcodes(tmp_path, names):
    cells = study(counts(3), **({} if "p" in names[0] else {"sample": ["p_1", "p_2", "p_2"]}))
    cells.obs_names = names
    obs = write(tmp_path / "obs.csv", "type,id,sample\nNK,AC,p_2\nB,AA,p_2\nT,AA,p_1\nX,AC,p_1\n")
    found = read(save(cells, tmp_path / "a.h5ad"), obs=obs, label_key="type")
    assert column(found, "label") == ["T", "B", "NK"]


def test_a_key_that_fits_either_way_round_is_refused(tmp_path):
    path = named(tmp_path / "a.h5ad", ["2_2", "2_3", "3_2", "3_3"])
    obs = write(tmp_path / "obs.csv", "fov,cell_ID,type\n2,2,A\n2,3,B\n3,2,C\n3,3,D\n")
    with pytest.raises(RuntimeError, match="in more than one way; add a column"):
        read(path, obs=obs, label_key="type")


MANIFEST = [
    ["File", "batch", "Batch key", "label-key", "layer", "obs", "cells_in", "note"],
    ["data\\tenx", "γ", "", "kind", "", "data/obs.csv", "", "first"],
    ["data/a.h5ad", "", "donor", "", "other", "", "", ""],
    ["data/b.csv", "γ", "", "kind", "", "data/b_obs.csv", "Columns", ""],
]


def write_studies(folder):
    (data := folder / "data").mkdir()
    values = counts(9, 20)
    table = table_of(values[:3])
    tenx_folder(data / "tenx", table)
    pd.DataFrame({"kind": ["T", "B", "T"]}, table.index).to_csv(data / "obs.csv")
    cells = study(values[3:7] + 1, type=["a", "b", "a", "a"], donor=[1, 1, 2, 2])
    cells.layers["other"] = values[3:7]
    save(cells, data / "a.h5ad")
    table_of(values[7:]).T.to_csv(data / "b.csv")
    pd.DataFrame({"kind": ["NK", "B"]}, table.index[:2]).to_csv(data / "b_obs.csv")
    return values


@pytest.mark.parametrize(("delimiter", "encoding"), [("\t", "utf-16"), (";", "utf-8-sig")])
def test_manifest(tmp_path, capfd, delimiter, encoding):
    values = write_studies(tmp_path)
    lines = ["Our studies", "", *map(delimiter.join, MANIFEST), delimiter * 7]
    path = write(tmp_path / "studies.txt", "\r\n".join(lines), encoding)
    found = read(path, label_key="type")
    assert_values(found, normalized(values))
    assert column(found, "batch") == list("γγγ1122γγ")
    assert column(found, "label") == ["T", "B", "T", "a", "b", "a", "a", "NK", "B"]
    assert "ignoring the column 'note'" in capfd.readouterr().err
    listed = json.loads(cellarbor("inspect", path, "--json").stdout)
    assert [each["sum"] for each in listed] == [part.sum() for part in np.split(values, [3, 7])]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("absent.h5ad,,", "line 2: there is no file '.*absent.h5ad'"),
        (",a,", "line 2: it names no file"),
        ("studies.csv,a,up", "line 2: cells_in takes rows or columns, not 'up'"),
        ("studies.csv,a,rows,4", "line 2 has 4 fields"),
        ("studies.csv,,", "it is text, but no matrix"),
        ("", "lists no files"),
    ],
)
def test_bad_manifest(tmp_path, rows, cause):
    with pytest.raises(RuntimeError, match=rf"studies\.csv: .*{cause}"):
        read(write(tmp_path / "studies.csv", f"file,batch,cells_in\n{rows}\n"))


def test_nothing_that_a_manifest_names_is_replaced(tmp_path):
    write_studies(tmp_path)
    path = write(tmp_path / "studies.csv", "\n".join(map(",".join, MANIFEST)))
    for name in ("studies.csv", "data/a.h5ad", "data/b_obs.csv", "data/tenx/barcodes.tsv"):
        options = ("--label-key", "type", "--force", "-o", tmp_path / name)
        assert "it is an input" in cellarbor("train", path, *options, status=1).stderr
    obs = write(tmp_path / "labels.tsv", "cell\ttype\nc0\tT\n")
    write(path, "file,obs\ndata/a.h5ad,labels.tsv\n")
    with pytest.raises(RuntimeError, match="it is an input"):
        run(path, output=tmp_path, force="true")
    assert obs.read_text() == "cell\ttype\nc0\tT\n"


MOUSE = ["Actb", "Ins1", "Ins2", "Cd4", "Klra1", "C3", "Trp53"]
HUMAN = ["ACTB", "INS", "CD4", "CD4B", "KLRA", "KLRB", "C3", "TP53"]
PAIRS = [
    *[("mouse", "human"), ("Actb", "ACTB"), ("Ins1", "INS"), ("Ins2", "INS"), ("Ins2", "INS")],
    *[("Cd4", "CD4B"), ("Cd4", "CD4"), ("Klra1", "KLRA"), ("Klra1", "KLRB"), ("Trp53", "TP53")],
    *[("Xist", ""), ("Gm1", "NA")],
]


def as_human(values):
    """Its ACTB, INS, CD4, C3 and TP53."""
    return np.c_[values[:, 0], values[:, 1] + values[:, 2], values[:, [3, 5, 6]]]


@pytest.mark.parametrize("mice", [20, 40])
def test_gene_map_joins_species(tmp_path, capfd, mice):
    mouse, human = counts(mice, 7) + 1, counts(30, 8) + 1
    paths = (
        save(study(normalized(mouse), MOUSE), tmp_path / "mouse.h5ad"),
        save(study(human, HUMAN), tmp_path / "human.h5ad"),
    )
    table = write(tmp_path / "map.csv", "Orthologs;\r\n" + "\r\n".join(map(";".join, PAIRS)))
    found = read(*paths, gene_map=table)
    columns = list(found.uns["values_columns"])
    assert sorted(columns) == sorted(HUMAN)
    shared = [columns.index(gene) for gene in ("ACTB", "INS", "CD4", "C3", "TP53")]
    found.obsm["values"] = found.obsm["values"][:, shared]
    assert_values(found, normalized(np.vstack([as_human(mouse), human[:, [0, 1, 2, 6, 7]]])))
    assert "renames 5 of its genes, and leaves out 1 that" in capfd.readouterr().err


@pytest.mark.parametrize("step", [1, -1])
def test_gene_map_fits_a_model_either_way_round(tmp_path, step):
    mouse = counts(20, 7) + 1
    table = write(tmp_path / "map.tsv", "\n".join("\t".join(pair[::step]) for pair in PAIRS[1:]))
    path = save(study(mouse, MOUSE), tmp_path / "mouse.h5ad")
    found = read(path, gene_map=table, genes="ACTB,INS,CD4,C3,TP53")
    assert_values(found, normalized(as_human(mouse)))


@pytest.mark.parametrize(
    ("table", "cause"), [("a,b\nc,d,e\nf,g\n", "line 2 has 3 fields"), ("a\nb\n", "no line pairs")]
)
def test_bad_gene_map(tmp_path, table, cause):
    with pytest.raises(RuntimeError, match=rf"map\.csv: {cause}"):
        read(named(tmp_path / "a.h5ad", ["c"]), gene_map=write(tmp_path / "map.csv", table))


def test_names_that_differ_in_letter_case_get_a_hint(tmp_path):
    human, mouse = (["C3", *gene_names(79, prefix)] for prefix in ("CD", "Cd"))
    paths = [
        save(study(counts(), genes), tmp_path / f"{genes[1]}.h5ad") for genes in (human, mouse)
    ]
    hint = "shares 1 genes with .*, but 80 if letter case is ignored.*--gene-map"
    with pytest.raises(RuntimeError, match=hint):
        read(*paths)
    with pytest.raises(RuntimeError, match=hint):
        read(paths[1], genes=",".join(human))


@pytest.mark.parametrize("by_ids", [True, False])
def test_a_model_matches_ids_and_symbols_either_way_round(tmp_path, by_ids):
    random = np.random.default_rng(0)
    kinds = np.arange(200) % 2
    values = random.poisson(random.gamma(1, 2, (2, 80))[kinds]).astype("f4")
    symbols, ids = gene_names(80), ids_for(range(80))
    index, other = (ids, symbols) if by_ids else (symbols, ids)
    reference = study(values, index, type=kinds)
    reference.var["feature_length"], reference.var["other"] = gene_names(80, "1"), other
    model, out = tmp_path / "model.h5", tmp_path / "out"
    options = ("--label-key", "type", "--members", 8, "-o", model)
    cellarbor("train", save(reference, tmp_path / "reference.h5ad"), *options)
    queries = [
        save(study(values[:, ::-1], genes[::-1]), tmp_path / f"{genes[0]}.h5ad")
        for genes in (symbols, [f"{name}.7" for name in ids])
    ]
    done = cellarbor("annotate", *queries, "--model", model, "-o", out)
    assert done.stderr.count("has 80 of the model's 80 genes") == 2
    assert done.stderr.count("by their second names") == 1
    assert [int(row["best_label"]) for row in read_table(out / "labels.tsv")] == [*kinds] * 2


def test_labels_that_look_alike_get_a_note(tmp_path, capfd):
    read(
        save(study(counts(2), type=["T cell", "T\xa0cell "]), tmp_path / "a.h5ad"), label_key="type"
    )
    assert "look alike, but count as two" in capfd.readouterr().err


def test_unknown_and_na_are_no_cell_types(tmp_path):
    path = save(study(counts(4), type=["unknown", "na", "NA", "T"]), tmp_path / "a.h5ad")
    assert column(read(path, label_key="type"), "label") == [None, None, None, "T"]
    found = read(path, label_key="type", batch_key="type", unlabelled="NA")
    assert column(found, "label") == ["unknown", "na", None, "T"]
    assert column(found, "batch") == ["unknown", "na", "NA", "T"]
