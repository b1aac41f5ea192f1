"""tools/validate: its data, its scores, its floors, and the programs that it builds."""

import subprocess
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, read_table
from validation import program, scores, tasks
from validation.checks import quick
from validation.fit import keeping, tree
from validation.studies import DATA, read_studies, read_toml
from validation.trees import Tree, write_tree


def test_every_study_has_its_source_and_every_task_its_studies(tmp_path):
    studies = read_studies(tmp_path)
    assert {row["file"] for row in read_table(DATA / "sources.tsv")} == set(studies)
    for _, _, entry in tasks.listed("trees", []) + tasks.listed("labels", []):
        names = [entry[key] for key in ("split", "reference", "query") if key in entry]
        assert {*names, *entry.get("studies", [])} <= set(studies)
    groups = {*quick.TREE_GROUPS, *read_toml(DATA / "tasks.toml")["labels"]}
    assert {row["group"] for row in read_table(quick.FLOORS)} == groups


def test_a_missing_study_fails_the_quick_check(tmp_path):
    command = [ROOT / "tools/validate", "quick", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "sources.tsv says where it comes from" in done.stderr


@pytest.mark.parametrize("fall", [0.699, np.nan, None])
def test_a_score_below_its_floor_or_without_a_value_fails(tmp_path, fall):
    (floors := tmp_path / "floors.tsv").write_text("group\tscore\tfloor\na\tx\t0.5\nb\tx\t0.7\n")
    quick.hold_to_floors(pd.Series({("a", "x"): 0.6, ("b", "x"): 0.7}), floors)
    found = {("a", "x"): 0.6} | ({} if fall is None else {("b", "x"): fall})
    with pytest.raises(SystemExit, match=r": b x$"):
        quick.hold_to_floors(pd.Series(found), floors)


def test_lineages_are_scored_as_a_count_of_all_triples_does():
    rng, labels = np.random.default_rng(0), [("batch", str(n)) for n in range(14)]
    truth = {x: tuple(rng.choice(list("ab"), rng.integers(1, 5))) for x in labels}
    found = truth | {x: tuple(rng.choice(list("ab"), 3)) for x in labels[:4]}

    def starts(path):
        return {path[:n] for n in range(len(path) + 1)}

    def closest(paths, triple):
        depths = [len(starts(paths[a]) & starts(paths[b])) for a, b in combinations(triple, 2)]
        return np.argmax(depths) if depths.count(max(depths)) == 1 else None

    pairs = [(closest(found, own), closest(truth, own)) for own in combinations(labels, 3)]
    wanted = np.mean([ours == true for ours, true in pairs if true is not None])
    assert 0.3 < wanted < 0.9
    assert scores.shared_triples(found, truth) == pytest.approx(wanted)


def test_a_placement_is_judged_by_its_own_node_and_its_labelled_parent(tmp_path):
    lineages = {"T": ("T",), "CD4": ("T", "CD4"), "CD8": ("T", "CD8"), "B": ("B",), "NK": ("NK",)}
    truth = write_tree({("a", x): own for x, own in lineages.items()}, tmp_path / "truth.tsv")
    rows = ["node parent batch label support", "t root a T 1", "group t   ", "4 group a CD4 0.9"]
    rows += ["nk group a NK 0.8", "8 root a CD8 0.7", "b root a B 0.6"]
    (tmp_path / "tree.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    found = dict(scores.placements(Tree(tmp_path / "tree.tsv"), Tree(truth)))
    assert found == {1: True, 0.9: True, 0.8: False, 0.7: False, 0.6: True}


def test_kept_features_are_of_one_program(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "PROGRAM", tmp_path / "program")

    def survives(contents, same_features=False):
        (tmp_path / "program").write_text(contents)
        (tmp_path / "features").touch()
        keeping.clear_stale(tmp_path, ["features"], same_features)
        return (tmp_path / "features").exists()

    found = survives("one"), survives("one"), survives("two"), survives("three", True)
    assert found == (False, True, False, True)


def test_a_tissue_that_is_left_out_takes_its_pairs_with_others_too(monkeypatch):
    drawn = [SimpleNamespace(tissues=own) for own in (["gut"], ["gut", "blood"], ["blood"])]
    monkeypatch.setattr(tree.tree_model, "fit", list)
    monkeypatch.setattr(tree.tree_model, "source", list)
    assert tree.fit_without(drawn, frozenset(["gut"])) == drawn[2:]


def test_a_refitted_program_has_the_given_weights_and_the_source_keeps_its_own(tmp_path):
    source = ROOT / "src" / tree.WEIGHTS
    shipped, changed = source.read_text(), source.stat().st_mtime_ns
    task = tasks.simulated_task("small", "", "mixed --cells 200 --genes 300").write(tmp_path)

    def pairs_by(chosen):
        program.harmonize(task, tmp_path / "out", "--write-clues", program=chosen)
        return (tmp_path / "out" / tree.FEATURES).read_text()

    own = pairs_by(program.PROGRAM)
    assert pairs_by(tree.build_with(shipped.replace("-", ""), tmp_path / "other")) != own
    assert pairs_by(tree.build_with(shipped, tmp_path / "same")) == own
    assert source.stat().st_mtime_ns == changed
