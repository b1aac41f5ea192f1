"""The folders of Parse, STARsolo, alevin-fry and kallisto hold what their h5ad twins do."""

import json

import numpy as np
import pytest
from harness import cellarbor
from sample_files import (
    alevin_folder,
    ids_for,
    kallisto_folder,
    matrix_market,
    parse_folder,
    starsolo_folder,
    states_of,
    table_of,
)
from studies import assert_values, counts, gene_names, normalized, read, save, study


def velocyto(folder, table):
    matrices = dict(zip(["spliced", "unspliced", "ambiguous"], states_of(table)))
    return starsolo_folder(folder / "filtered", table, matrices).parent


def multimappers(folder, table, wanted="matrix"):
    names = ["matrix", "UniqueAndMult-EM", "UniqueAndMult-EM_umiDedup-Exact"]
    values = table.to_numpy()
    return starsolo_folder(folder, table, {x: values + 0.5 * (x != wanted) for x in names})


def one_of_starsolo(name):
    return lambda folder, table: multimappers(folder, table, name) / f"{name}.mtx"


def older_parse(folder, table):
    parse_folder(folder, table, {})
    (folder / "count_matrix.mtx").rename(folder / "DGE.mtx")
    lines = (folder / "all_genes.csv").read_text().splitlines(keepends=True)
    (folder / "all_genes.csv").unlink()
    numbers = ["", *range(len(lines))]
    (folder / "genes.csv").write_text("".join(f"{at},{x}" for at, x in zip(numbers, lines)))
    cells = folder / "cell_metadata.csv"
    cells.write_text(cells.read_text().replace("bc_wells", "cell_barcode"))
    return folder


def states_listed_once(folder, table):
    path = alevin_folder(folder, table, by_state=True) / "alevin" / "quants_mat_cols.txt"
    path.write_text("\n".join(ids_for(table.columns)))
    return path.with_name("quants_mat.mtx")


def bustools_alone(folder, table):
    kallisto_folder(folder, table, by_state=True)
    for old, new in [("mature.mtx", "mtx"), ("nascent.mtx", "2.mtx")]:
        (folder / f"cells_x_genes.{old}").rename(folder / f"cells_x_genes.{new}")
    return folder


def barcodes_in_two_parts(folder, table):
    kallisto_folder(folder, table)
    (folder / "cells_x_genes.barcodes.prefix.txt").write_text("\n".join(table.index.str[:12]))
    (folder / "cells_x_genes.barcodes.txt").write_text("\n".join(table.index.str[12:]))
    return folder


WRITERS = {
    "Parse": lambda folder, table: parse_folder(folder / "DGE_filtered", table, {}).parent,
    "Parse, from GEO": lambda folder, table: parse_folder(folder, table, {}, "GSM1_a_{}.gz"),
    "Parse, older": older_parse,
    "STARsolo": multimappers,
    "STARsolo, EM": one_of_starsolo("UniqueAndMult-EM"),
    "STARsolo, exact": one_of_starsolo("UniqueAndMult-EM_umiDedup-Exact"),
    "STARsolo, Velocyto": velocyto,
    "alevin-fry": alevin_folder,
    "alevin-fry, USA": lambda folder, table: alevin_folder(folder / "af_quant", table, True).parent,
    "alevin-fry, older USA": states_listed_once,
    "kallisto": lambda folder, table: kallisto_folder(folder / "counts_unfiltered", table).parent,
    "kallisto, nac": lambda folder, table: kallisto_folder(folder, table, by_state=True),
    "kallisto, batches": barcodes_in_two_parts,
    "bustools": bustools_alone,
}


def inspect(*arguments):
    return json.loads(cellarbor("inspect", *arguments, "--json", "--threads", 1).stdout)


@pytest.mark.parametrize("name", WRITERS)
def test_a_square_matrix_lies_as_its_tool_writes_it(tmp_path, name):
    table = table_of(counts(30, 30))
    found = read(WRITERS[name](tmp_path, table))
    assert_values(found, normalized(table))
    assert list(found.obs["cell"]) == list(table.index)
    assert list(found.uns["values_columns"]) == gene_names(30)


def test_all_in_a_manifest_on_two_ranks(tmp_path):
    tables = [table_of(counts(70, 20, seed)) for seed in range(len(WRITERS))]
    paths = [write(tmp_path / name, x) for (name, write), x in zip(WRITERS.items(), tables)]
    manifest = tmp_path / "studies.tsv"
    manifest.write_text("file\tnote\n" + "".join(f"{path}\tx\n" for path in paths))
    assert_values(read(manifest, ranks=2), normalized(np.vstack(tables)))


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("STARsolo, Velocyto", ["spliced", "unspliced", "ambiguous"]),
        ("alevin-fry, USA", ["spliced", "unspliced", "ambiguous"]),
        ("kallisto, nac", ["mature", "nascent", "ambiguous"]),
    ],
)
def test_states_are_layers(tmp_path, name, states):
    table = table_of(counts(20, 30) + 3)
    path, parts = WRITERS[name](tmp_path, table), states_of(table)
    layers = {**dict(zip(states, parts)), f"{states[0]}+ambiguous": parts[0] + parts[2]}
    found = inspect(path)
    assert found["layers"] == ["X", *layers]
    assert " + ".join(states) in found["layout"]
    for layer, values in layers.items():
        assert_values(read(path, layer=layer), normalized(values))


def test_starsolos_other_matrices_are_layers(tmp_path):
    table = table_of(counts(20, 30))
    path = multimappers(tmp_path, table, "UniqueAndMult-EM")
    assert_values(read(path, layer="UniqueAndMult-EM"), normalized(table))
    (path / "matrix.mtx").unlink()
    with pytest.raises(RuntimeError, match=r"several matrices \('UniqueAndMult-EM.mtx'"):
        read(path)


def test_parse_has_columns_of_cells(tmp_path):
    obs = {"sample": ["a", "b", "a"], "type": ["γδ T", 'a,"b"', "B"]}
    path = parse_folder(tmp_path, table_of(counts(3, 9)), obs)
    found = read(path, label_key="type", batch_key="sample")
    assert (list(found.obs["batch"]), list(found.obs["label"])) == tuple(obs.values())


@pytest.mark.parametrize("write", [kallisto_folder, lambda *given: parse_folder(*given, {})])
def test_genes_have_symbols_and_ids(tmp_path, write):
    table = table_of(counts(5, 4), ["A", "", "C", ""])
    path, ids = write(tmp_path / "run", table), ids_for(table.columns)
    assert inspect(path)["first_genes"] == ["A", ids[1], "C", ids[3]]
    other = save(study(counts(6, 4)[:, ::-1], ids[::-1]), tmp_path / "ids.h5ad")
    assert read(path, other).obsm["values"].shape == (11, 4)


def test_studies_are_named_after_the_folders_given(tmp_path):
    names = ["alevin-fry, USA", "STARsolo, Velocyto", "Parse"]
    paths = [WRITERS[x](tmp_path / x, table_of(counts(2, 9, at))) for at, x in enumerate(names)]
    assert list(read(*paths).obs["batch"][::2]) == names


def test_every_file_that_is_read_counts_as_an_input(tmp_path):
    table = table_of(counts(3, 9))
    for folder in (
        kallisto_folder(tmp_path / "a", table, True),
        alevin_folder(tmp_path / "b", table),
    ):
        for path in folder.rglob("*.*"):
            done = cellarbor("train", folder, "--label-key", "x", "--force", "-o", path, status=1)
            assert "it is an input" in done.stderr


@pytest.mark.parametrize(
    ("name", "file", "content", "cause"),
    [
        ("Parse", "all_genes.csv", None, r"there is no .*all_genes\.csv"),
        ("Parse", "cell_metadata.csv", b"a\nb\nc\n", "has 2 cells; both must have a header"),
        ("Parse", "cell_metadata.csv", b'bc_wells\n"a\n', "line 2 opens a quote"),
        (
            "kallisto",
            "*.names.txt",
            b"A\nB\n",
            r"names\.txt: it has 2 lines, but .*genes\.txt has 9",
        ),
        ("kallisto", "*.barcodes.txt", None, r"there is no .*cells_x_genes\.barcodes\.txt"),
        ("kallisto, batches", "*.prefix.txt", b"A\n", r"prefix\.txt: it has 1 lines"),
        (
            "kallisto, nac",
            "*.nascent.mtx",
            matrix_market(np.ones((3, 8))),
            "nascent.mtx: its shape",
        ),
        ("kallisto, nac", "*.nascent.mtx", matrix_market(np.ones((3, 9)))[:-6], "truncated"),
        ("kallisto, nac", "*.nascent.mtx", None, "several matrices"),
        ("alevin-fry, USA", "*.mtx", matrix_market(np.ones((3, 18))), "its shape is 3 by 18"),
        ("STARsolo", "matrix.mtx", matrix_market(np.ones((27, 3))), "its shape is 27 by 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage(tmp_path, name, file, content, cause):
    folder = WRITERS[name](tmp_path, table_of(counts(3, 9)))
    (path,) = folder.rglob(file)
    path.unlink()
    if content:
        path.write_bytes(content)
    with pytest.raises(RuntimeError, match=cause):
        read(folder)


def test_another_samples_lists_are_not_borrowed(tmp_path):
    table = table_of(counts(3, 9))
    parse_folder(parse_folder(tmp_path, table, {}), table, {}, "b_{}")
    (tmp_path / "b_cell_metadata.csv").unlink()
    with pytest.raises(RuntimeError, match=r"there is no .*b_cell_metadata\.csv"):
        read(tmp_path / "b_count_matrix.mtx")


def test_alevins_binary_matrix_gets_advice(tmp_path):
    path = alevin_folder(tmp_path, table_of(counts(3, 9))) / "alevin" / "quants_mat.mtx"
    path.rename(path.with_suffix(".gz"))
    with pytest.raises(RuntimeError, match=r"binary matrix .* --use-mtx"):
        read(tmp_path)
