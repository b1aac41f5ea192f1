"""`simulate`: the paper's sizes, a truth that follows from the cells, and the model."""

import itertools

import anndata
import numpy as np
import pytest
from harness import cellarbor, read_table


def simulate(folder, arguments, **options):
    cellarbor("simulate", *arguments.split(), "-o", folder, **options)
    return anndata.read_h5ad(folder / "cells.h5ad")


def lineages(folder):
    """For each annotation, its node and the nodes above it."""
    rows = read_table(folder / "truth.tsv")
    parents = {row["node"]: row["parent"] for row in rows}
    found = {(row["batch"], row["label"]): [row["node"]] for row in rows}
    for lineage in found.values():
        while lineage[-1] != "root":
            lineage.append(parents[lineage[-1]])
    return found


@pytest.mark.parametrize(
    ("scenario", "cells", "types", "annotations"),
    [
        ("coarse", 5500, 10, 18),
        ("fine", 5500, 10, 30),
        ("different", 9000, 9, 19),
        ("mixed", 9000, 9, 20),
        ("composition", 5000, 9, 17),
    ],
)
def test_the_papers_sizes(tmp_path, scenario, cells, types, annotations):
    obs = simulate(tmp_path / "out", f"{scenario} --genes 10").obs
    assert obs["batch"].value_counts().tolist() == [cells] * 3
    assert obs["type"].nunique() == types
    truth = read_table(tmp_path / "out/truth.tsv")
    assert len(truth) == annotations
    sizes = obs.groupby(["batch", "label"], observed=True).size().to_dict()
    assert {(row["batch"], row["label"]): int(row["cells"]) for row in truth} == sizes


@pytest.mark.parametrize(
    "arguments",
    ["different", "mixed", "composition", "atlas", "atlas --types 2", "atlas --batches 2 --seed 3"],
)
def test_the_truth_follows_from_the_types(tmp_path, arguments):
    obs = simulate(tmp_path / "out", f"{arguments} --cells 41 --genes 3").obs
    types = {key: set(rows["type"]) for key, rows in obs.groupby(["batch", "label"], observed=True)}
    held = {batch: set(rows["type"]) for batch, rows in obs.groupby("batch", observed=True)}
    above = lineages(tmp_path / "out")
    assert above.keys() == types.keys()
    for a, b in itertools.permutations(types, 2):
        if above[a][0] in above[b]:
            assert types[b] & held[a[0]] <= types[a]
        elif above[b][0] not in above[a]:
            assert not types[a] & types[b]


def test_ranks_threads_and_files_change_nothing(tmp_path):
    arguments = "mixed --cells 500 --genes 9001"  # more than one block in a batch
    alone = simulate(tmp_path / "alone", f"{arguments} --threads 1")
    split = simulate(
        tmp_path / "split", f"{arguments} --threads 3 --split --query-cells 7", ranks=2
    )
    joined = anndata.concat([anndata.read_h5ad(tmp_path / f"split/study{n}.h5ad") for n in "123"])
    for other in split, joined:
        assert (alone.X != other.X).nnz == 0
        assert alone.obs.astype(str).equals(other.obs.astype(str))
    assert (alone.X != simulate(tmp_path / "other", f"{arguments} --seed 1").X).nnz > 0


def test_counts_are_negative_binomial(tmp_path):
    cells = simulate(tmp_path / "out", "atlas --types 2 --batches 1 --cells 8000 --genes 1000")
    assert cells.X.has_canonical_format
    assert cells.X.data.min() == 1
    counts = cells[cells.obs["type"] == cells.obs["type"].mode()[0]].X.toarray().astype(float)
    # Genes 64 apart share every factor of their means, so their covariance is the part of each
    # one's variance that the cells explain: E[x (x - 1)] / E[x y] = 1.5 E[x] / E[y] at shape 2.
    x, y = counts[:, :-64], counts[:, 64:]
    for least, most in (0.3, 1), (5, 100):
        chosen = (x.mean(0) > least) & (x.mean(0) < most) & (y.mean(0) > 0.3)
        a, b = x[:, chosen], y[:, chosen]
        ratios = (a * (a - 1)).mean(0) / (a * b).mean(0) * b.mean(0) / a.mean(0)
        assert ratios.mean() == pytest.approx(1.5, abs=0.03)


def test_the_query_has_the_same_types_and_its_own_batch_effect(tmp_path):
    cells = simulate(tmp_path / "out", "mixed --cells 900 --batches 1 --query-cells 900")
    query = anndata.read_h5ad(tmp_path / "out/query.h5ad")
    assert "label" not in query.obs
    answers = {row["cell"]: row["type"] for row in read_table(tmp_path / "out/query.tsv")}
    assert answers == query.obs["type"].to_dict()

    def profiles(data):
        means = [data[data.obs["type"] == f"type{n}"].X.toarray().mean(0) for n in range(1, 10)]
        return np.log(np.array(means) / np.sum(means, axis=1, keepdims=True) + 1e-4)

    ours, theirs = profiles(cells), profiles(query)
    similarity = np.corrcoef(ours - ours.mean(0), theirs - theirs.mean(0))[:9, 9:]
    assert similarity.argmax(1).tolist() == list(range(9))
    assert similarity[0, 1] > similarity[0, 2] > similarity[0, 4]  # sibling, cousin, stranger
    assert np.std(ours.mean(0) - theirs.mean(0)) > 0.25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("medium", "'composition'"),
        ("fine --cells 9", "at least 10"),
        ("fine --types 5", "--types is for atlas"),
        ("atlas --cells 100000000", "the limit is 100000000"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    done = cellarbor("simulate", *arguments.split(), "-o", tmp_path / "out", status=2)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def types_by_label(obs):
    groups = obs.groupby(["batch", "label"], observed=True)
    return {key: frozenset(int(t[4:]) for t in rows["type"].unique()) for key, rows in groups}


def test_orthogonal_labels_all_cross_and_share_their_states(tmp_path):
    cells = simulate(tmp_path / "out", "orthogonal --genes 400 --batch-strength 0")
    held = types_by_label(cells.obs)
    assert all(len(held[a] & held[b]) == (a[0] != b[0]) for a, b in itertools.permutations(held, 2))
    assert {len(lineage) for lineage in lineages(tmp_path / "out").values()} == {2}
    assert len({row["node"] for row in read_table(tmp_path / "out/truth.tsv")}) == 6
    means = np.log(cells.to_df().groupby(cells.obs["type"], observed=True).mean() + 0.05)
    steps = means.loc["type2"] - means.loc["type1"], means.loc["type5"] - means.loc["type4"]
    assert np.corrcoef(*steps)[0, 1] > 0.7


def test_overlapping_labels_nest_only_where_one_holds_the_other(tmp_path):
    held = types_by_label(simulate(tmp_path / "out", "overlapping --genes 5 --cells 200").obs)
    assert {frozenset({1, 2}), frozenset({2, 3}), frozenset({2})} < set(held.values())
    above = lineages(tmp_path / "out")
    for a, b in itertools.permutations(held, 2):
        left_out = (held[a], held[b]) == ({1, 2}, {2})
        assert (above[a][0] in above[b]) == (held[b] <= held[a] and not left_out)


def test_the_misaligned_embedding_swaps_two_types_of_one_batch(tmp_path):
    cells = simulate(tmp_path / "out", "misaligned --genes 5 --cells 2000")

    def centre(key, batch, kind):
        return cells.obsm[key][(cells.obs["batch"] == batch) & (cells.obs["type"] == kind)].mean(0)

    for key, kind in (("X_aligned", "type1"), ("X_misaligned", "type9")):
        assert np.linalg.norm(centre(key, "study3", "type1") - centre(key, "study1", kind)) < 1
    assert np.linalg.norm(centre(key, "study1", "type1") - centre(key, "study1", "type9")) > 6


@pytest.mark.parametrize(
    ("arguments", "column", "spread"),
    [
        ("unbatched", "batch", 0),
        ("coarse --batch-strength 2", "batch", 0.95),
        ("coarse --batches 1 --cells 12000 --donors 3 --donor-strength 1", "donor", 0.47),
    ],
)
def test_effects_have_the_strength_asked_for(tmp_path, arguments, column, spread):
    cells = simulate(tmp_path / "out", f"{arguments} --genes 300")
    cells = cells[cells.obs["type"] == "type1"]
    means = cells.to_df().groupby(cells.obs[column], observed=True).mean()
    logs = np.log(means.loc[:, means.mean() > 0.5])
    assert len(logs) == 3
    found = np.sqrt(logs.sub(logs.mean(axis=1), axis=0).var().mean())
    assert found == pytest.approx(spread, abs=0.12)


def test_a_query_is_split_into_its_donors(tmp_path):
    sizes = "atlas --types 3 --genes 30 --batches 1 --cells 1200 --donors 1200 --query-cells 40"
    simulate(tmp_path / "whole", sizes)
    simulate(tmp_path / "split", f"{sizes} --split-query")
    parts = [anndata.read_h5ad(tmp_path / f"split/query{at}.h5ad") for at in range(1, 41)]
    assert len({donor for part in parts for donor in part.obs["donor"]}) == 40
    for name in "whole", "split":
        whole = anndata.read_h5ad(tmp_path / name / "query.h5ad")
        assert (anndata.concat(parts).X != whole.X).nnz == 0
