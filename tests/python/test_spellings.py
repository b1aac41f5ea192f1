"""Missing labels, numbers and accents, as other programs and countries write them."""

import json
import unicodedata
import zlib

import anndata
import numpy as np
import pytest
from harness import cellarbor, read_table
from studies import as_list, counts, read, save, study
from test_harmonize import make_cells

MISSING = ["NA", "nan", "NaN", "None", "<NA>", "#N/A", "Unknown", "UNASSIGNED", "na", "N/A"]
FLAGS = ("--label-key", "type", "--group-cells", 40)


def table(path, header, rows):
    path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return path


@pytest.mark.parametrize("in_table", [False, True])
def test_missing_labels_are_counted_unless_they_are_kept(tmp_path, capfd, in_table):
    labels = [*MISSING, "NA", "NK", "unknown T"]
    path = save(study(counts(13), type=["B"] * 13 if in_table else labels), tmp_path / "a.h5ad")
    rows = (f"c{at},{label}" for at, label in enumerate(labels))
    options = {"obs": table(tmp_path / "obs.csv", "cell,type", rows)} if in_table else {}
    found = read(path, label_key="type", **options)
    assert as_list(found.obs["label"]) == [None] * 11 + labels[11:]
    assert found.uns["run"]["unlabelled_cells"] == dict.fromkeys(MISSING, 1) | {"NA": 2}
    assert "the label 'NA' of 2 cells counts as missing" in capfd.readouterr().err
    kept = read(path, label_key="type", unlabelled="nan,NK", **options)
    assert as_list(kept.obs["label"]) == [None if x in ("nan", "NK") else x for x in labels]


def test_a_bare_na_in_a_table_is_no_batch(tmp_path, capfd):
    fields = ["NA", "nan", "NaN", "<NA>", "#N/A", '"NA"', "None", "unknown", "Na"]
    path = save(study(counts(9), own=["NA"] * 9), tmp_path / "a.h5ad")
    obs = table(tmp_path / "obs.csv", "cell,site", (f"c{at},{x}" for at, x in enumerate(fields)))
    found = read(path, obs=obs, batch_key="site")
    assert as_list(found.obs["batch"]) == [None] * 5 + ["NA", *fields[6:]]
    assert found.uns["run"]["files"][0]["missing_batches"] == 5
    assert "the 'site' of 5 cells is a mark such as NA" in capfd.readouterr().err
    assert set(read(path, obs=obs, batch_key="own").obs["batch"]) == {"NA"}


def test_nor_is_it_a_covariate_or_a_sample(tmp_path):
    path = save(study(counts(60), type=["B", "T"] * 30), tmp_path / "a.h5ad")
    cellarbor("train", path, *FLAGS[:2], "-o", tmp_path / "model.h5")
    found = []
    for gap in ("", "NA", '"NA"'):
        rows = (f"c{at},{['x', 'y', gap][at % 3]}" for at in range(60))
        options = [path, "--obs", table(tmp_path / "obs.csv", "cell,donor", rows), "--force"]
        said = cellarbor("integrate", *options, "--covariates", "donor", "-o", tmp_path / "one")
        assert ("'donor' is missing for 20 cells" in said.stderr) == (gap != '"NA"')
        options += ["--model", tmp_path / "model.h5", "--sample-key", "donor"]
        cellarbor("annotate", *options, "-o", tmp_path / "two")
        found.append(read_table(tmp_path / "two" / "counts.tsv"))
    assert found[0] == found[1] != found[2]


def test_an_atlas_with_a_batch_called_na_takes_a_graft(tmp_path):
    paths = []
    for name, cells in make_cells({name: ["ab", "g", "e"] for name in "xyz"}, 30).items():
        cells.obs["site"] = name.replace("x", "NA")
        paths.append(save(cells, tmp_path / f"{name}.h5ad"))
    cellarbor("atlas", *paths[:2], *FLAGS, "--batch-key", "site", "-o", tmp_path / "atlas")
    as_first_released(tmp_path / "atlas")
    cellarbor("graft", paths[2], "--atlas", tmp_path / "atlas", "-o", tmp_path / "out")
    assert {row["batch"] for row in read_table(tmp_path / "out" / "tree.tsv")} == {"NA", "y", "z"}


def test_carry_forgives_a_headings_slips(tmp_path):
    path = save(study(counts(60), type=["B", "T"] * 30), tmp_path / "a.h5ad")
    rows = (f"c{at},{at},x,y" for at in range(60))
    obs = table(tmp_path / "obs.csv", "cell, age ,Donor ID\xa0,other", rows)
    cellarbor("train", path, *FLAGS[:2], "-o", tmp_path / "model.h5")
    options = ["--model", tmp_path / "model.h5", "--obs", obs, "--carry", "age, donor_id"]
    cellarbor("annotate", path, *options, "-o", tmp_path / "out")
    found = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obs
    assert list(found["age"]) == list(range(60)) and set(found["donor_id"]) == {"x"}
    assert "other" not in found


def as_first_released(atlas):
    """That version recorded its default, and no count of unlabelled cells."""
    record = json.loads((atlas / "run.json").read_text())
    kept = ("format_version", "command", "outputs", "kept_cells", "label_levels")
    files = [{key: file[key] for key in ("path", "cells")} for file in record["files"]]
    options = {key: record["options"][key] for key in ("label-key", "unlabelled")}
    record = {key: record[key] for key in kept} | {"files": files, "options": options}
    text = json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    record["crc32"] = f"{zlib.crc32(text.encode()):08x}"
    (atlas / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize("is_old", [False, True])
def test_an_atlas_keeps_a_type_called_na_through_a_graft(tmp_path, is_old):
    paths = []
    for name, cells in make_cells({name: ["ab", "g", "e"] for name in "xyz"}, 30).items():
        cells.obs["type"] = cells.obs["type"].replace("g", "NA")
        paths.append(save(cells, tmp_path / f"{name}.h5ad"))
    cellarbor("atlas", *paths[:2], *FLAGS, "--unlabelled", "unknown,na", "-o", tmp_path / "atlas")
    if is_old:
        as_first_released(tmp_path / "atlas")
    cellarbor("graft", paths[2], "--atlas", tmp_path / "atlas", "-o", tmp_path / "out")
    rows = read_table(tmp_path / "out" / "tree.tsv")
    assert {row["batch"] for row in rows if row["label"] == "NA"} == set("xy" if is_old else "xyz")


@pytest.fixture
def select(tmp_path):
    path = save(study(counts(60)), tmp_path / "a.h5ad")
    cells = study(counts(60), type=["B", "T"] * 30)
    cellarbor("train", save(cells, tmp_path / "b.h5ad"), *FLAGS[:2], "-o", tmp_path / "model.h5")

    def run(delimiter, shares, totals, condition=None, status=0):
        """Which of the first three cells pass or, with no condition, their totals as carried."""
        rows = (delimiter.join([f"c{at}", shares, totals[at % 3]]) for at in range(60))
        obs = table(tmp_path / "obs.csv", delimiter.join(["cell", "mito", "umis"]), rows)
        options = [path, "--obs", obs, "-o", tmp_path / f"out{bool(condition)}", "--force"]
        if not condition:
            cellarbor("annotate", *options, "--model", tmp_path / "model.h5")
            return list(anndata.read_h5ad(tmp_path / "outFalse" / "cells.h5ad").obs["umis"][:3])
        said = cellarbor("integrate", *options, "--where", condition, status=status).stderr
        if status:
            return said
        return list(anndata.read_h5ad(tmp_path / "outTrue/cells.h5ad").obs["excluded"][:3].isna())

    return run


@pytest.mark.parametrize(
    ("delimiter", "shares", "totals", "numbers"),
    [
        (";", "2,5", ["900", "1.200", "12.000"], [900, 1200, 12000]),
        (";", "2,5", ["1.100", "1.200", "2.000"], [1100, 1200, 2000]),
        (";", "2,500", ["900", "1.200", "1.000.000"], [900, 1200, 1e6]),
        (";", "2", ["0,5", "1.200", "1.200,25"], [0.5, 1200, 1200.25]),
        ("\t", "0,25", ["900", "1.200", "2.000"], [900, 1200, 2000]),
        (",", '"2,5"', ["900", "1.200", "2.000"], [900, 1200, 2000]),
        (";", "2.5", ["1.100", "1.200", "2000"], [1.1, 1.2, 2000]),
    ],
)
def test_points_beside_decimal_commas_group_thousands(select, delimiter, shares, totals, numbers):
    assert select(delimiter, shares, totals) == numbers
    assert select(delimiter, shares, totals, "umis<1150") == [x < 1150 for x in numbers]


def test_unclear_points_are_refused_or_stay_text(select):
    mixed = ["0.5", "1.200", "3"]
    assert "'1.200', which is unclear" in select(";", "2,5", mixed, "umis<2", status=1)
    assert select(";", "2,5", mixed) == mixed
    totals = ["900", "1.200", "2.000"]
    assert "1.500 is unclear" in select(";", "2,5", totals, "umis<1.500", status=1)
    for condition in ("umis=1.200", "umis=1200"):
        assert select(";", "2,5", totals, condition) == [False, True, False]


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_spelt(tmp_path, stored, typed):
    def own(text):
        return unicodedata.normalize(stored, text)

    def other(text):
        return unicodedata.normalize(typed, text)

    paths = []
    for name, cells in make_cells({name: ["ab", "g", "e"] for name in "xyz"}, 30).items():
        rows = np.arange(cells.n_obs)
        spell = other if name == "z" else own
        labels = cells.obs.pop("type").replace("g", spell("naïve")).astype(object)
        if name == "y":
            labels[rows % 2 == 0] = labels[rows % 2 == 0].map(other)
        cells.obs[spell("célula")], cells.obs[spell("étude")] = labels, spell(f"Zürich {name}")
        cells.obs_names = [own(f"{name}é{row}") for row in rows]
        paths.append(save(cells, tmp_path / f"{name}.h5ad"))
    rows = [
        f"{name}é{row},{'foie' if row < 4 else 'côlon'}" for name in "xyz" for row in range(120)
    ]
    obs = table(tmp_path / "obs.csv", other("cell,ÓRGANO"), map(other, rows))
    header = "batch_a,label_a,relation,batch_b,label_b"
    rules = table(tmp_path / "rules.csv", header, [other("Zürich x,naïve,apart,Zürich y,naïve")])
    keys = ["--label-key", other("célula"), "--batch-key", other("étude"), "--obs", obs]
    keys += ["--where", own("órgano=côlon")]
    atlas = tmp_path / "atlas"
    cellarbor("atlas", *paths[:2], *keys, "--constraints", rules, "-o", atlas)
    tree = [row for row in read_table(atlas / "tree.tsv") if row["label"]]
    assert len(tree) == 6
    assert len({row["node"] for row in tree if own(row["label"]) == own("naïve")}) == 2
    assert sum(bool(row["excluded"]) for row in read_table(atlas / "labels.tsv")) == 8
    (atlas / "tree.tsv").write_text(other((atlas / "tree.tsv").read_text("utf-8")), "utf-8")
    cellarbor("train", *paths[:2], *keys, "--tree", atlas, "-o", tmp_path / "model.h5")
    cellarbor("annotate", paths[0], "--model", atlas, "-o", tmp_path / "labels")
    cellarbor("graft", paths[2], "--atlas", atlas, "--obs", obs, "-o", tmp_path / "grafted")
    assert sum(bool(row["label"]) for row in read_table(tmp_path / "grafted/tree.tsv")) == 9


@pytest.mark.parametrize("rows", [("A;1.200;2.345", "B;2,5;3"), ("A;0,5;3", "B;1.234;1.111")])
def test_a_matrix_with_both_marks_is_refused(tmp_path, rows):
    with pytest.raises(RuntimeError, match=r"a number like 1\.200 in line . is unclear"):
        read(table(tmp_path / "a.csv", "gene;c1;c2", rows), cells_in="columns")
