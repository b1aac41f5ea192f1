"""--covariates: donors and assays inside studies, in the embedding, the tree and its support."""

import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from studies import save, study
from test_selection import assert_same_tree

KEYS = "--batch-key", "batch", "--label-key", "kind"
SMALL = "--components", 10, "--threads", 1


def make_cells(effect=0.4, batches=2, cells=480, genes=100):
    """Four types. Each batch has four donors, whose names the other batches use too."""
    random = np.random.default_rng(0)
    count = batches * cells
    kind, donor = random.integers(4, size=count), np.arange(count) * 4 // cells
    levels = random.normal(0, 0.7, (4, genes))[kind]
    levels += random.normal(0, effect, (4 * batches, genes))[donor]
    columns = {"batch": donor // 4, "kind": kind, "donor": donor % 4, "assay": np.arange(count) % 2}
    counts = random.poisson(2 * np.exp(levels)).astype(np.float32)
    return study(counts, **{key: [f"{key}{at}" for at in own] for key, own in columns.items()})


def run(command, cells, folder, *options, **launch):
    """Return the result's folder or, after a failure, the message."""
    path, out = save(cells, folder / "cells.h5ad"), folder / "out"
    done = cellarbor(command, path, *KEYS, *SMALL, *options, "--force", "-o", out, **launch)
    return done.stderr if done.returncode else out


def points_in(folder):
    return anndata.read_h5ad(folder / "cells.h5ad").obsm["X_cellarbor"]


def record_in(folder):
    return json.loads((folder / "run.json").read_text())


def kinds_by_node(folder):
    nodes = {}
    for row in read_table(folder / "tree.tsv"):
        nodes.setdefault((row["node"], row["parent"]), []).append(row["label"])
    return sorted((parent, *labels) for (_, parent), labels in nodes.items())


def true_tree(batches=2):
    return [("root", *[f"kind{kind}"] * batches) for kind in range(4)]


@pytest.mark.parametrize(
    "method",
    [
        "harmony",
        "scvi --scvi-units 24 --scvi-latents 4 --scvi-minibatch 32 --scvi-warm-up 5"
        " --scvi-learning-rate 0.005 --scvi-epochs 40",
    ],
)
def test_mixes_donors_and_keeps_types(tmp_path, method):
    cells = make_cells()
    donor, kind = cells.obs["batch"] + cells.obs["donor"], cells.obs["kind"]
    told = []
    for options in (), ("--covariates", "donor"):
        out = run("integrate", cells, tmp_path, "--integrate", *method.split(), *options)
        points = points_in(out)
        voters = KNeighborsClassifier().fit(points[::2], donor[::2])
        told.append(voters.score(points[1::2], donor[1::2]))
    assert told[1] < 0.6 * told[0]
    first = (donor == donor.iloc[0]).to_numpy()
    voters = KNeighborsClassifier().fit(points[first], kind[first])
    assert voters.score(points[~first], kind[~first]) > 0.95
    record = record_in(out)
    assert record["covariates"] == {"donors": 8, "groups": 8}
    assert record["options"]["covariates"] == record["files"][0]["covariates"] == "donor"
    assert record["silhouettes"]["donor_asw"] == pytest.approx(
        silhouette_score(points, donor), abs=1e-4
    )


def test_any_form_of_the_columns_gives_the_same_result(tmp_path):
    cells = make_cells()
    out = run("integrate", cells, tmp_path, "--covariates", "donor,assay")
    expected = points_in(out)
    assert record_in(out)["covariates"] == {"donors": 8, "groups": 16}

    table = cells.obs.pop("assay").to_frame("Assay")
    table.iloc[::-1].to_csv(tmp_path / "obs.csv")
    # Whole numbers, of which one is missing: that is a value like any other.
    cells.obs["donor"] = pd.factorize(cells.obs["donor"])[0] * 1.0
    cells.obs.loc[cells.obs["donor"] == 2, "donor"] = np.nan
    options = "--covariates", "donor, assay", "--obs", tmp_path / "obs.csv"
    np.testing.assert_array_equal(points_in(run("integrate", cells, tmp_path, *options)), expected)


def test_a_manifest_gives_each_file_its_own_columns(tmp_path):
    cells = make_cells(batches=3)
    for name, column in ("batch0", "donor"), ("batch1", "patient"), ("batch2", "other"):
        own = cells[cells.obs["batch"] == name].copy()
        own.obs = own.obs.rename(columns={"donor": column})
        save(own, tmp_path / f"{name}.h5ad")
    rows = "file,covariates\nbatch0.h5ad,donor\nbatch1.h5ad,patient\nbatch2.h5ad,\n"
    (tmp_path / "all.csv").write_text(rows)
    cellarbor("harmonize", tmp_path / "all.csv", *KEYS, *SMALL, "-o", tmp_path / "out")
    assert record_in(tmp_path / "out")["covariates"]["donors"] == 9
    assert kinds_by_node(tmp_path / "out") == true_tree(3)


@pytest.mark.parametrize(
    ("column", "says"),
    [
        ("sex", "'sex'"),
        ("mito", "'mito' is numeric"),
        ("total", "'total' is numeric"),
        ("barcode", "'barcode' is too fine, with 960 values"),
    ],
)
def test_refuses_what_is_no_category(tmp_path, column, says):
    cells = make_cells()
    cells.obs["mito"] = np.arange(cells.n_obs) % 5 / 4
    cells.obs["total"] = np.asarray(cells.X.sum(axis=1), dtype=int)
    cells.obs["barcode"] = cells.obs_names
    message = run("harmonize", cells, tmp_path, "--covariates", f"donor,{column}", status=1)
    assert "cells.h5ad" in message
    assert says in message


def test_the_tree_gains_and_does_not_depend_on_ranks(tmp_path):
    """Left in, the donors' effects take up all three components. Genes are too few to help."""
    cells, few = make_cells(effect=1.5, genes=48), ("--components", 3, "--no-names")
    assert kinds_by_node(run("harmonize", cells, tmp_path, *few)) != true_tree()
    out = run("harmonize", cells, tmp_path, *few, "--covariates", "donor")
    assert kinds_by_node(out) == true_tree()
    alone = (out / "tree.tsv").read_text()
    run("harmonize", cells, tmp_path, *few, "--covariates", "donor", ranks=2)
    assert (out / "tree.tsv").read_text() == alone


def test_a_match_that_rests_on_one_donor_has_half_the_support(tmp_path):
    cells = make_cells(effect=0.1)
    obs = cells.obs
    rare = (obs["batch"] == "batch0") & (obs["kind"] == "kind0")
    cells = cells[~rare | (obs["donor"] == "donor0")].copy()
    for options, least, most in ((), 0.9, 1), (("--covariates", "donor"), 0.4, 0.6):
        out = run("harmonize", cells, tmp_path, *options)
        assert kinds_by_node(out) == true_tree()
        for row in read_table(out / "tree.tsv"):
            low, high = (least, most) if row["label"] == "kind0" else (0.9, 1)
            assert low <= float(row["support"]) <= high


def test_samples_that_were_sorted_by_type_keep_their_types(tmp_path):
    cells = make_cells(effect=0.1)
    expected = points_in(run("harmonize", cells, tmp_path))
    out = run("harmonize", cells, tmp_path, "--covariates", "kind")
    assert record_in(out)["covariates"]["sorted_groups"] == 8
    np.testing.assert_array_equal(points_in(out), expected)


def test_excluded_cells_add_no_donor(tmp_path):
    cells = make_cells()
    cells.obs["use"] = np.where(cells.obs["donor"] == "donor0", "no", "yes")
    kept = (cells.obs["use"] == "yes").to_numpy()
    out = run("harmonize", cells[kept].copy(), tmp_path, "--covariates", "donor")
    alone = shutil.copytree(out, tmp_path / "alone")
    run("harmonize", cells, tmp_path, "--covariates", "donor", "--where", "use=yes")
    assert record_in(out)["covariates"]["donors"] == 6
    assert_same_tree(out, alone)
    np.testing.assert_allclose(points_in(out)[kept], points_in(alone), atol=1e-4)
    assert np.isfinite(points_in(out)).all()


@pytest.mark.parametrize(("column", "donors"), [("donor", 12), ("patient", 9)])
def test_a_graft_remembers_the_atlas_donors(tmp_path, column, donors):
    cells = make_cells(batches=3)
    last = cells.obs["batch"] == "batch2"
    atlas = run("atlas", cells[~last].copy(), tmp_path, "--covariates", "donor")
    new = cells[last].copy()
    new.obs = new.obs.rename(columns={"donor": column})
    path = save(new, tmp_path / "new.h5ad")
    said = cellarbor("graft", path, "--atlas", atlas, "-o", tmp_path / "both").stderr
    assert ("--covariates donor is left out" in said) == (column != "donor")
    assert record_in(tmp_path / "both")["covariates"]["donors"] == donors
    assert kinds_by_node(tmp_path / "both") == true_tree(3)
