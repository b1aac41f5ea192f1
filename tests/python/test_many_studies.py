"""Trees of many studies, which meet only their partners, and of many labels."""

import collections
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table

KEYS = "--batch-key", "batch", "--label-key", "label"


def simulate(folder, *shape):
    cellarbor("simulate", "atlas", *shape, "-o", folder / "task")
    return folder / "task"


def harmonize(task, out, *options, ranks=0):
    cellarbor("harmonize", task / "cells.h5ad", *KEYS, "-o", out, *options, ranks=ranks)
    return out


def score(out, task):
    return float(cellarbor("score", out / "tree.tsv", task / "truth.tsv").stdout.split()[1])


def partners(out):
    met = collections.defaultdict(set)
    for row in read_table(out / "relations.tsv"):
        if row["batch_a"] != row["batch_b"]:
            met[row["batch_a"]].add(row["batch_b"])
            met[row["batch_b"]].add(row["batch_a"])
    return met


def places(out):
    return [(r["batch"], r["label"], r["node"], r["parent"]) for r in read_table(out / "tree.tsv")]


def save(path, points, **columns):
    names = [f"cell{at}" for at in range(len(points))]
    obs = pd.DataFrame({key: pd.Categorical(values) for key, values in columns.items()}, names)
    counts = np.ones((len(points), 2), np.float32)
    anndata.AnnData(counts, obs, obsm={"X_true": points.astype(np.float32)}).write_h5ad(path)
    return path


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    task = simulate(folder, "--batches", 36, "--cells", 400, "--genes", 400, "--types", 20)
    return task, harmonize(task, folder / "out", "--partners", 16)


def test_partners_give_as_good_a_tree_as_all_pairs(studies, tmp_path):
    task, out = studies
    whole = harmonize(task, tmp_path / "out", "--partners", 0)
    assert {len(met) for met in partners(whole).values()} == {35}
    counts = [len(met) for met in partners(out).values()]
    assert len(counts) == 36 and min(counts) >= 8 and np.mean(counts) <= 18
    assert score(out, task) >= max(0.85, score(whole, task) - 0.02)


def test_ranks_do_not_change_the_partners_or_the_tree(studies, tmp_path):
    task, out = studies
    other = harmonize(task, tmp_path / "out", "--partners", 16, ranks=3)
    assert partners(other) == partners(out)
    assert places(other) == places(out)


def test_the_names_and_order_of_files_do_not_change_the_partners_or_the_tree(tmp_path):
    shape = "--batches", 20, "--cells", 200, "--genes", 300, "--types", 20, "--split"
    task = simulate(tmp_path, *shape)
    files = [task / f"study{at + 1}.h5ad" for at in range(20)]
    renamed = [shutil.copy(file, tmp_path / f"x{at}.h5ad") for at, file in enumerate(files[::-1])]
    found = []
    for out, given in ((tmp_path / "a", files), (tmp_path / "b", renamed)):
        cellarbor("harmonize", *given, *KEYS, "--partners", 4, "-o", out)
        found.append((partners(out), sorted(places(out))))
    assert found[0] == found[1]
    assert min(map(len, found[0][0].values())) < 10


def test_the_only_two_studies_of_a_type_meet(tmp_path):
    """Each of 30 rare types is in two of 60 studies, beside twelve types that all have."""
    random = np.random.default_rng(0)
    means = random.normal(0, 4, (42, 20))
    kinds = np.repeat([[*range(12), 12 + study % 30] for study in range(60)], 12)
    path = save(
        tmp_path / "cells.h5ad",
        means[kinds] + random.normal(size=(len(kinds), 20)),
        batch=np.repeat([f"study{at}" for at in range(60)], 13 * 12),
        label=[str(kind) for kind in kinds],
    )
    cellarbor("harmonize", path, *KEYS, "--embedding", "X_true", "-o", tmp_path / "out")
    nodes = collections.defaultdict(set)
    for row in read_table(tmp_path / "out/tree.tsv"):
        nodes[row["label"]].add(row["node"])
    assert all(len(nodes[str(kind)]) == 1 for kind in range(12, 42))
    assert len(set().union(*(nodes[str(kind)] for kind in range(12, 42)))) == 30


def test_hundreds_of_labels_are_matched_by_neighbourhoods(tmp_path):
    task = simulate(tmp_path, "--batches", 2, "--cells", 8000, "--genes", 1000, "--types", 400)
    out = harmonize(task, tmp_path / "out")
    labels = collections.Counter(row["batch"] for row in read_table(out / "tree.tsv"))
    assert max(labels.values()) > 192
    assert score(out, task) > 0.8
    assert places(harmonize(task, tmp_path / "other", ranks=2)) == places(out)


@pytest.mark.parametrize("command", ["harmonize", "atlas"])
@pytest.mark.parametrize(
    "batches, labels, cause", [(5001, 1, "5000 batches"), (2, 25_001, "50000 labels")]
)
def test_too_many_are_refused_before_the_work(tmp_path, command, batches, labels, cause):
    path = save(
        tmp_path / "cells.h5ad",
        np.zeros((batches * labels, 2)),
        batch=np.repeat([f"study{at}" for at in range(batches)], labels),
        label=np.tile([f"type{at}" for at in range(labels)], batches),
    )
    for how in (["--dry-run"], []):
        said = cellarbor(command, path, *KEYS, "-o", tmp_path / "out", *how, status=1).stderr
        assert f"more than {cause}" in said and "with counts" not in said


def test_score_takes_more_labels_than_types(tmp_path):
    rows = [f"n{at % 30}\troot\tstudy{at // 30}\t{at % 30}\n" for at in range(12_000)]
    (tmp_path / "tree.tsv").write_text("node\tparent\tbatch\tlabel\n" + "".join(rows))
    (tmp_path / "truth.tsv").write_text("node\tparent\tbatch\tlabel\n" + "".join(rows[::-1]))
    assert score(tmp_path, tmp_path) == 1
