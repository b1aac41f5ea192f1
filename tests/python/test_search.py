"""The default tree: constraints, support, conflicts, and what its result must not depend on."""

import json

import anndata
import numpy as np
import pytest
from harness import cellarbor, read_table
from test_harmonize import STUDIES, ancestors, harmonize, make_cells, save, true_ancestors

HEADER = "batch_a\tlabel_a\trelation\tbatch_b\tlabel_b\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return save(make_cells(), tmp_path_factory.mktemp("studies"))


@pytest.fixture(scope="module")
def result(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("result") / "out"
    harmonize(files, out, "--no-names")
    return out


def rows_of(out):
    return {(row["batch"], row["label"]): row for row in read_table(out / "tree.tsv")}


def constrain(files, folder, *rules, **how):
    path = folder / "rules.tsv"
    path.write_text(HEADER + "".join("\t".join(rule.split()) + "\n" for rule in rules))
    return harmonize(files, folder / "out", "--constraints", path, **how)


def test_constraints_outweigh_the_cells(files, tmp_path):
    rules = "fine h equal middle e", "middle g nested coarse abcd", "coarse ef apart fine ef"
    constrain(files, tmp_path, *rules)
    above, rows = ancestors(tmp_path / "out"), rows_of(tmp_path / "out")
    assert above["fine", "h"] == above["middle", "e"]
    assert above["middle", "g"] > above["coarse", "abcd"]
    assert ("coarse", "ef") not in above["fine", "ef"]
    assert ("fine", "ef") not in above["coarse", "ef"]
    assert above["fine", "a"] == true_ancestors()["fine", "a"]
    assert rows["fine", "h"]["node"] == rows["middle", "e"]["node"]


def test_a_contradiction_names_just_its_lines(files, tmp_path):
    rules = ["fine a nested middle ab", "fine g equal middle g", "middle ab nested coarse abcd"]
    done = constrain(files, tmp_path, *rules, "fine a apart coarse abcd", status=1)
    assert "lines 2, 4 and 5 contradict each other" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("fine z equal middle g", "line 2: batch 'fine' has no label 'z'"),
        ("finer a equal middle g", "line 2: there is no batch 'finer'"),
        ("fine a like middle g", "line 2: 'like' is no relation"),
        ("fine a apart fine a", "line 2 contradicts itself"),
    ],
)
def test_a_bad_constraint_is_named(files, tmp_path, rule, cause):
    assert cause in constrain(files, tmp_path, rule, status=1).stderr


def test_clear_types_are_firm_and_have_runners_up(result):
    rows = [row for row in rows_of(result).values() if row["label"]]
    nodes = {"root"} | {row["node"] for row in rows}
    assert np.median([float(row["support"]) for row in rows]) >= 0.8
    for row in rows:
        word, node = row["runner_up"].split()
        assert word in ("with", "under", "above", "beside") and node in nodes
        assert float(row["margin"]) > 0 and not row["conflict"]
        assert row["runner_up"] != f"under {row['parent']}"


def test_numbered_labels_and_the_names_and_order_of_files_change_nothing(result, tmp_path):
    renamed = {}
    for number, (batch, part) in enumerate(make_cells().items()):
        names = {label: f"{9 - n}{number}" for n, label in enumerate(STUDIES[batch])}
        part.obs["type"] = part.obs["type"].map(names)
        part.obs["study"] = name = f"z{9 - number}"
        renamed[name] = part
    harmonize(save(renamed, tmp_path)[::-1], tmp_path / "out")
    columns = "node", "parent", "cells", "support", "runner_up", "margin"
    before, after = (
        [[row[c] for c in columns] for row in read_table(out / "tree.tsv")]
        for out in (result, tmp_path / "out")
    )
    assert before == after


@pytest.mark.parametrize("options", [(), ("--embedding", "X_true")])
def test_a_clade_and_its_types_nest_within_one_study(tmp_path, options):
    studies = {"vague": ["a", "b", "c", "abc", "e", "g"], "fine": ["a", "b", "c", "e", "g"]}
    harmonize(save(make_cells(studies), tmp_path), tmp_path / "out", *options)
    assert ancestors(tmp_path / "out") == true_ancestors(studies)
    within = [r for r in read_table(tmp_path / "out/relations.tsv") if r["batch_a"] == r["batch_b"]]
    assert [(r["label_a"], r["relation"], r["label_b"]) for r in within] == [
        (label, "child", "abc") for label in "abc"
    ]


def test_studies_without_a_common_type_stay_apart(tmp_path):
    cellarbor("simulate", "coarse", "--batches", 2, "--cells", 900, "--genes", 500, "-o", tmp_path)
    cells = anndata.read_h5ad(tmp_path / "cells.h5ad")
    first = cells.obs["batch"] == "study1"
    lineages = cells.obs[first].groupby("type", observed=True)["label"].first().cat.codes
    dealt = cells.obs["type"].isin(lineages.index[lineages % 2 == 0])
    parts = {"one": cells[first & dealt].copy(), "other": cells[~first & ~dealt].copy()}
    harmonize(save(parts, tmp_path), tmp_path / "out")
    above = ancestors(tmp_path / "out")
    assert len(above) == 10 and all(labels == {label} for label, labels in above.items())


def simulate_and_harmonize(scenario, folder):
    cellarbor("simulate", scenario, "--cells", 900, "--genes", 500, "-o", folder / "task")
    keys = "--batch-key", "batch", "--label-key", "label"
    cellarbor("harmonize", folder / "task/cells.h5ad", *keys, "-o", folder / "out")
    obs = anndata.read_h5ad(folder / "task/cells.h5ad").obs
    types = {key: set(kinds) for key, kinds in obs.groupby(["batch", "label"], observed=True).type}
    found = {}
    for row in read_table(folder / "out/relations.tsv"):
        if row["conflict"]:
            assert row["in_tree"] == "apart"
            found[frozenset((row[f"batch_{x}"], row[f"label_{x}"]) for x in "ab")] = row["conflict"]
    crossing = {
        frozenset((a, b))
        for a, one in types.items()
        for b, other in types.items()
        if one & other and one - other and other - one
    }
    return found, crossing


@pytest.mark.parametrize(
    ("scenario", "word"), [("orthogonal", "crosses"), ("overlapping", "overlaps")]
)
def test_labels_that_no_tree_can_relate_are_reported(tmp_path, scenario, word):
    found, crossing = simulate_and_harmonize(scenario, tmp_path)
    assert crossing and found == dict.fromkeys(crossing, word)
    flagged = {key for key, row in rows_of(tmp_path / "out").items() if row["conflict"] == word}
    assert flagged == set().union(*crossing)
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["search"]["labels_in_conflict"] == len(flagged)


def test_labels_of_ten_cells_merge_and_are_not_said_to_cross(tmp_path):
    size = "--batches", 6, "--types", 100, "--cells", 900, "--genes", 600
    cellarbor("simulate", "atlas", *size, "-o", tmp_path)
    keys = "--batch-key", "batch", "--label-key", "label", "--no-report"
    cellarbor("harmonize", tmp_path / "cells.h5ad", *keys, "-o", tmp_path / "out")
    rows = rows_of(tmp_path / "out").values()
    assert len({row["node"] for row in rows} - {row["parent"] for row in rows}) <= 110
    assert np.mean([bool(row["conflict"]) for row in rows]) < 0.05
