"""--where, --ignore-label and --subtree, against files that hold only the chosen cells."""

import json

import anndata
import h5py
import numpy as np
import pytest
from harness import cellarbor, read_table
from scipy import sparse
from test_harmonize import ancestors, make_cells, save, true_ancestors

CHOICE = ["--where", "is_primary_data=true", "--ignore-label", "doublet"]


def with_strays(part, seed):
    """Adds doublets, and copies of cells with the wrong labels, among the study's own."""
    rng = np.random.default_rng(seed)
    count = 100 + 150 * seed
    strays = part[rng.integers(part.n_obs, size=count)].copy()
    strays.X = sparse.csr_matrix(strays.X + part.X[rng.integers(part.n_obs, size=count)])
    strays.obs_names = [f"stray{n}" for n in range(count)]
    primary = np.arange(count) % 2 == 0
    strays.obs["type"] = np.where(primary, "Doublet", rng.choice(part.obs["type"], count))
    strays.obs["is_primary_data"] = primary
    strays.obs["study"] = np.where(primary, strays.obs["study"], "elsewhere")
    places = np.concatenate([np.arange(part.n_obs), rng.uniform(-9, part.n_obs, count)])
    return anndata.concat([part, strays])[np.argsort(places)].copy()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    parts = make_cells()
    for part in parts.values():
        part.obs["is_primary_data"] = True
        part.obs["depth"] = np.arange(part.n_obs) / 10
    mixed = {name: with_strays(part, n) for n, (name, part) in enumerate(parts.items())}
    mixed["copies"] = parts["fine"][:, :200].copy()
    mixed["copies"].obs["is_primary_data"] = False
    return [save(each, tmp_path_factory.mktemp("studies")) for each in (parts, mixed)]


def run(command, files, out, *options, **how):
    return cellarbor(command, *files, "--label-key", "type", "-o", out, *options, **how)


def assert_same_tree(one, other):
    """Rounding may tip a few of the searches behind a support."""
    for ours, theirs in zip(*(read_table(out / "tree.tsv") for out in (one, other)), strict=True):
        for column in "node", "parent", "batch", "label", "cells":
            assert ours[column] == theirs[column]
        assert abs(float(ours["support"] or 0) - float(theirs["support"] or 0)) <= 0.05


def assert_same_model(one, other):
    def compare(name, item):
        if isinstance(item, h5py.Dataset) and name != "record":
            ours, theirs = item[()], second[name][()]
            if item.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, atol=1e-3 * abs(ours).max(), err_msg=name)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=name)

    with h5py.File(one) as first, h5py.File(other) as second:
        first.visititems(compare)


@pytest.mark.filterwarnings("ignore:Observation names")
@pytest.mark.parametrize(
    "options", [(), ("--batch-key", "study", "--fit-cells", 600)], ids=["files", "sampled"]
)
def test_excluded_cells_change_nothing_and_keep_their_rows(inputs, tmp_path, options):
    clean, mixed = tmp_path / "clean", tmp_path / "mixed"
    run("atlas", inputs[0], clean, *options)
    run("atlas", inputs[1], mixed, *options, *CHOICE)
    assert_same_tree(mixed, clean)
    assert ancestors(mixed) == true_ancestors()
    assert_same_model(clean / "model.h5", mixed / "model.h5")

    given = [anndata.read_h5ad(path).obs for path in inputs[1]]
    rows = read_table(mixed / "labels.tsv")
    assert [(r["cell"], r["label"]) for r in rows] == [c for o in given for c in o["type"].items()]
    expected = [
        "by is_primary_data" if not primary else "by label" if label == "Doublet" else ""
        for obs in given
        for primary, label in zip(obs["is_primary_data"], obs["type"], strict=True)
    ]
    assert [row["excluded"] for row in rows] == expected
    assert [row["node"] == "" for row in rows] == [reason != "" for reason in expected]
    assert all(row["batch"] for row in rows)
    embeddings = [
        anndata.read_h5ad(out / "cells.h5ad").obsm["X_cellarbor"] for out in (clean, mixed)
    ]
    assert np.isfinite(embeddings[1]).all()
    np.testing.assert_allclose(embeddings[1][np.array(expected) == ""], embeddings[0], atol=1e-4)


@pytest.mark.filterwarnings("ignore:Observation names")
def test_excluded_cells_change_no_embedding_by_scvi(inputs, tmp_path):
    options = ["--integrate", "scvi", "--scvi-epochs", 2]
    run("integrate", inputs[0], tmp_path / "clean", *options)
    run("integrate", inputs[1], tmp_path / "mixed", *options, *CHOICE)
    clean, mixed = (anndata.read_h5ad(tmp_path / out / "cells.h5ad") for out in ("clean", "mixed"))
    chosen = mixed[mixed.obs["excluded"].isna()]
    np.testing.assert_allclose(chosen.obsm["X_cellarbor"], clean.obsm["X_cellarbor"], atol=1e-3)


@pytest.mark.parametrize("method", ["discriminant", "swarm"])
def test_excluded_cells_change_no_model(inputs, tmp_path, method):
    options = ["--method", method, *(["--members", 8] if method == "swarm" else [])]
    run("train", inputs[0][2:3], tmp_path / "clean.h5", *options)
    run("train", inputs[1][2:], tmp_path / "mixed.h5", *options, *CHOICE, ranks=2)
    assert_same_model(tmp_path / "clean.h5", tmp_path / "mixed.h5")


def test_evaluate_scores_only_the_chosen_cells(inputs):
    common = ["--label-key", "type", "--json", "--folds", 2]
    clean = cellarbor("evaluate", inputs[0][2], *common)
    mixed = cellarbor("evaluate", inputs[1][2], *common, *CHOICE)
    assert json.loads(mixed.stdout) == json.loads(clean.stdout)


@pytest.mark.parametrize(
    "conditions, chosen",
    [
        (["type=a", "type = 'B'"], lambda o: o["type"].isin(["a", "b"])),
        (["type!=a", "type!=g"], lambda o: ~o["type"].isin(["a", "g"])),
        (
            ["depth>=10", "depth<40", "type!=h"],
            lambda o: o["depth"].between(10, 39.99) & (o["type"] != "h"),
        ),
    ],
)
def test_conditions_combine(inputs, tmp_path, conditions, chosen):
    config = tmp_path / "choice.ini"
    config.write_text("".join(f"where = {condition}\n" for condition in conditions))
    expected = chosen(anndata.read_h5ad(inputs[0][2]).obs)
    flags = [word for condition in conditions for word in ("--where", condition)]
    for options in flags, ["--config", config]:
        run("evaluate", inputs[0][2:], tmp_path / "out", "--folds", 2, "--force", *options)
        rows = read_table(tmp_path / "out/labels.tsv")
        assert [row["excluded"] == "" for row in rows] == list(expected)


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--where", "primary"], 2, "COLUMN=VALUE"),
        (["--where", "depth>high"], 2, "needs a number"),
        (["--where", "tissue=lung"], 1, "no column 'tissue'"),
        (["--where", "is_primary_data=yes"], 1, "the column has 'True'"),
        (["--where", "type>1"], 1, "which should be a number"),
        (["--where", "depth<0"], 1, "every cell is excluded"),
        (["--subtree", "n1"], 2, "--subtree needs --atlas"),
    ],
)
def test_a_slip_is_named(inputs, tmp_path, options, status, message):
    assert message in run("harmonize", inputs[0], tmp_path / "out", *options, status=status).stderr


def test_a_range_reads_a_table_as_a_spreadsheet_saved_it(inputs, tmp_path):
    cells = anndata.read_h5ad(inputs[0][2]).obs_names
    options = ["--folds", 2, "--obs", tmp_path / "obs.csv", "--where", "pct_mt<4.75"]

    def write(*shares):
        rows = (f"{cell};{shares[n % 5]}\n" for n, cell in enumerate(cells))
        (tmp_path / "obs.csv").write_text("Cell;PCT MT \n" + "".join(rows))

    write("4", "4,5", "4,8", "NA", "")
    run("evaluate", inputs[0][2:], tmp_path / "out", *options)
    rows = read_table(tmp_path / "out/labels.tsv")
    assert [not row["excluded"] for row in rows] == [n % 5 < 2 for n in range(len(cells))]
    write("4", "1,200", "3", "2", "1")
    assert "'1,200'" in run("evaluate", inputs[0][2:], tmp_path / "no", *options, status=1).stderr


def test_a_graft_goes_on_excluding(inputs, tmp_path):
    run("atlas", inputs[1][:2], tmp_path / "old", *CHOICE)
    cellarbor("graft", inputs[1][2], "--atlas", tmp_path / "old", "-o", tmp_path / "new")
    assert ancestors(tmp_path / "new") == true_ancestors()
    rows = read_table(tmp_path / "new/labels.tsv")
    assert [row["excluded"] != "" for row in rows] == [r["cell"].startswith("stray") for r in rows]


def test_a_subtree_is_the_atlas_of_its_cells_alone(inputs, tmp_path):
    run("harmonize", inputs[0], tmp_path / "whole")
    parts = {path.stem: anndata.read_h5ad(path) for path in inputs[0]}
    inside = {
        name: part[[set(t) <= set("abcd") for t in part.obs["type"]]].copy()
        for name, part in parts.items()
    }
    run("atlas", save(inside, tmp_path), tmp_path / "alone")
    lineage = ["--atlas", tmp_path / "whole", "--subtree"]
    run("atlas", inputs[0], tmp_path / "part", *lineage, "abcd")
    assert_same_tree(tmp_path / "part", tmp_path / "alone")
    assert_same_model(tmp_path / "alone/model.h5", tmp_path / "part/model.h5")
    reasons = [row["excluded"] for row in read_table(tmp_path / "part/labels.tsv")]
    assert reasons.count("") == 3 * 4 * 70 and set(reasons) == {"", "outside abcd"}
    refusal = run("atlas", inputs[0], tmp_path / "none", *lineage, "neuron", status=1)
    assert "there is no node 'neuron'" in refusal.stderr


def test_a_graft_on_a_subtree_needs_its_lineage_chosen(inputs, tmp_path):
    primary = ["--where", "is_primary_data=true"]
    run("harmonize", inputs[0], tmp_path / "whole")
    lineage = ["--atlas", tmp_path / "whole", "--subtree", "abcd", *primary]
    run("atlas", inputs[0], tmp_path / "part", *lineage)
    whole = anndata.read_h5ad(next(path for path in inputs[0] if path.stem == "fine"))
    whole.obs["lineage"] = np.where(whole.obs["type"].isin([*"abcd"]), "left", "right")
    left = whole[whole.obs["lineage"] == "left"].copy()
    mixed, pure = save({"mixed": whole, "pure": left}, tmp_path)

    def graft(file, atlas, out, *options, **how):
        return run("graft", [file], tmp_path / out, "--atlas", tmp_path / atlas, *options, **how)

    for options in [], primary, ["--where", "depth>1"], ["--ignore-label", "doublet"]:
        assert "only the lineage 'abcd'" in graft(mixed, "part", "none", *options, status=1).stderr
    graft(pure, "part", "one", "--same-lineage")
    assert "only the lineage 'abcd'" in graft(mixed, "one", "none", status=1).stderr
    graft(mixed, "one", "two", "--where", "lineage=left")
    tree = read_table(tmp_path / "two/tree.tsv")
    nodes = [{r["label"]: r["node"] for r in tree if r["batch"] == b} for b in ("mixed", "fine")]
    assert nodes[0] == nodes[1] and not (tmp_path / "none").exists()


def test_a_graft_finds_the_columns_of_cells_that_a_subtree_put_in_another_order(tmp_path):
    parts = make_cells()
    for name, part in parts.items():
        part.obs["origin"] = part.obs_names = [f"{name}{n}" for n in range(part.n_obs)]
        inside = np.array([set(kind) <= set("abcd") for kind in part.obs["type"]])
        # The study with the fewest cells has the most in the lineage.
        place = np.arange(part.n_obs)
        kept = inside | (place % 2 > 0) if name == "fine" else ~inside | (place % 9 > 0)
        parts[name] = part[kept].copy()
        if name == "fine":
            added = save({"added": part[inside].copy()}, tmp_path)
    files = save(parts, tmp_path)
    run("harmonize", files, tmp_path / "whole")
    run("atlas", files, tmp_path / "part", "--atlas", tmp_path / "whole", "--subtree", "abcd")
    for out, comes_first in ("whole", False), ("part", True):
        record = json.loads((tmp_path / out / "run.json").read_text())
        (fine,) = (file for file in record["files"] if file["path"].endswith("fine.h5ad"))
        assert (fine["first_cell"] == 0) == comes_first
    run("graft", added, tmp_path / "out", "--atlas", tmp_path / "part", "--same-lineage")
    obs = anndata.read_h5ad(tmp_path / "out/cells.h5ad").obs
    assert len(obs) > sum(part.n_obs for part in parts.values())
    assert list(obs["origin"]) == list(obs["cell"])
