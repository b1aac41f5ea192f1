"""`score`, against an independent implementation of the metrics and against published values."""

import csv
import json
import random
import subprocess
import sys

import pytest
from harness import OUTSIDE, cellarbor, needs_outside

# Rows of node, parent, batch and label.
TRUTH = "t root a T; t root b T; 4 t b CD4; 8 t b CD8; 8 t c CD8; b root a B; b root c B"
FLAT = "1 root a T; 2 root b T; 3 root b CD4; 4 root b CD8; 5 root c CD8; 6 root a B; 7 root c B"
SWAPPED = "4 root b CD4; t 4 a T; t 4 b T; 8 t b CD8; 8 t c CD8; b root a B; b root c B"
LACKING = "t root a T; t root b T; 8 t b CD8; 8 t c CD8; b root a B; n root c NK"

# AH-F1, TEDS and PCBS, as the independent implementation printed them.
SMALL_SCORES = {
    TRUTH: (1.0, 1.0, 1.0),
    FLAT: (0.242424242, 0.461538462, 0.1),
    SWAPPED: (0.826839827, 0.8, 0.6),
    LACKING: (0.66031746, 0.7, 0.533333333),
}
RANDOM_SCORES = {
    0: (0.556897012, 0.45, 0.518233083),
    1: (0.647342995, 0.666666667, 0.25),
    2: (0.764223917, 0.577464789, 0.505567849),
    3: (0.532910053, 0.5, 0.338095238),
    4: (0.651329681, 0.684210526, 0.257142857),
    5: (0.514055812, 0.469387755, 0.326984127),
    6: (0.690450031, 0.666666667, 0.590612593),
    7: (0.880758808, 0.678571429, 0.616666667),
}


def rows_of(text):
    return [row.split() for row in text.split(";")]


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as table:
        csv.writer(table, delimiter="\t").writerows([["node", "parent", "batch", "label"], *rows])
    return path


def random_pair(seed):
    """Two trees of the same annotations, which place about four in five of them alike."""
    draw = random.Random(seed).random
    count = 3 + int(draw() * 50)
    annotations = [(["s", "s 1", "γ"][int(draw() * 3)], f"{draw():.9f}") for _ in range(count)]
    choices = [(draw(), draw()) for _ in annotations]
    for _ in range(2):
        rows = []
        for at, (annotation, choice) in enumerate(zip(annotations, choices)):
            kind, place = choice if draw() < 0.8 else (draw(), draw())
            other = rows[int(place * at)] if rows else None
            if not other or kind < 0.2:
                rows.append([f"n{at}", "root", *annotation])
            elif kind < 0.5:
                rows.append([*other[:2], *annotation])
            else:
                rows.append([f"n{at}", other[0], *annotation])
        yield sorted(rows, key=lambda _: draw())


def write_both(folder, tree, truth):
    return write(folder / "tree.tsv", tree), write(folder / "truth.tsv", truth)


def metrics(text):
    scores = json.loads(text)
    return scores["ah_f1"], scores["teds"], scores["pcbs"]


def score(*arguments, **options):
    return metrics(cellarbor("score", *arguments, "--json", **options).stdout)


@pytest.mark.parametrize("tree", SMALL_SCORES)
def test_small_trees(tmp_path, tree):
    paths = write_both(tmp_path, rows_of(tree), rows_of(TRUTH))
    assert score(*paths) == pytest.approx(SMALL_SCORES[tree], abs=1e-8)


@pytest.mark.parametrize("seed", RANDOM_SCORES)
def test_random_trees(tmp_path, seed):
    paths = write_both(tmp_path, *random_pair(seed))
    assert score(*paths) == pytest.approx(RANDOM_SCORES[seed], abs=1e-8)


@needs_outside
@pytest.mark.parametrize("seed", range(100, 120))
def test_against_the_independent_implementation(tmp_path, seed):
    paths = write_both(tmp_path, *random_pair(seed))
    command = [sys.executable, OUTSIDE / "acceptance/trees.py", *paths]
    assert score(*paths) == pytest.approx(metrics(subprocess.check_output(command)), abs=1e-12)


@needs_outside
def test_published_values():
    trees = [OUTSIDE / f"data/trees/endothelial_{name}.txt" for name in ("built", "truth")]
    scores = score(*trees, "--convention", "otharmonizer")
    assert scores == pytest.approx((0.628826, 0.56, 0.442593), abs=5e-7)


def test_the_authors_convention(tmp_path):
    # Parent and child: 1 pair of 2 and 2. Equal: none in either. Unrelated: 0 of 1 and 1.
    # Moving B takes 2 edits. {root, A} and {A, B} lie in {root, A, B}, which meets each by 2 of 3.
    paths = write_both(tmp_path, rows_of("a root s A; b a s B"), rows_of("a root s A; b root s B"))
    expected = (0.5 + 1 + 0) / 3, 1 - 2 / 5, (1 + 1 + 2 / 3) / 3
    assert score(*paths, "--convention", "otharmonizer") == pytest.approx(expected)


def test_a_table_equals_its_indented_text(tmp_path):
    table = write(tmp_path / "tree.tsv", rows_of("1 root v-2 T; 1 root b T; 2 1 b CD4-high"))
    (tmp_path / "tree.txt").write_bytes(b"root\r\n----'b-T&v-2-T' \r\n\r\n--------'b-CD4-high\r\n")
    assert score(table, tmp_path / "tree.txt") == (1, 1, 1)
    (tmp_path / "tree.txt").write_bytes((tmp_path / "tree.txt").read_bytes().replace(b"\n", b""))
    assert score(tmp_path / "tree.txt", table, ranks=2) == (1, 1, 1)


def test_a_table_saved_with_commas(tmp_path):
    table = write(tmp_path / "tree.tsv", rows_of(TRUTH))
    (tmp_path / "tree.csv").write_text(
        table.read_text().replace("\t", ",").replace("root", " root ")
    )
    assert score(tmp_path / "tree.csv", table) == (1, 1, 1)


def test_different_annotations_are_named(tmp_path):
    paths = write_both(tmp_path, rows_of(LACKING), rows_of(TRUTH))
    done = cellarbor("score", *paths, "--json")
    assert f"only {paths[0]} has 'c-NK'" in done.stderr
    assert json.loads(done.stdout)["only_in_truth"] == ["b-CD4", "c-B"]
    write(paths[0], rows_of("1 root z Z"))
    assert "share no annotation" in cellarbor("score", *paths, status=1).stderr


def test_a_deep_tree(tmp_path):
    count = 1000
    chain = [[f"n{at}", f"n{at - 1}" if at else "root", "s", at] for at in range(count)]
    flat = [[f"n{at}", "root", "s", at] for at in range(count)]
    # Only the root and one node can be kept; the rest are removed and added.
    teds = score(*write_both(tmp_path, chain, flat))[1]
    assert teds == pytest.approx(1 - 2 * (count - 1) / (2 * (count + 1)))


def test_limits(tmp_path):
    chain = [[f"n{at}", f"n{at - 1}" if at else "root", "s", at] for at in range(20_000)]
    path = write(tmp_path / "tree.tsv", [[node, "root", *rest] for node, _, *rest in chain])
    assert "the limit is 10000" in cellarbor("score", path, path, status=1).stderr
    leaves = [[f"{side}{at}", f"n{at}", side, at] for at in range(999) for side in "az"]
    write(path, chain[:999] + leaves)
    assert "too deep" in cellarbor("score", path, path, status=1).stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1 root a T; 2 9 a B", "line 3: parent '9' is not in the node column"),
        ("0 root a N; 1 2 a T; 2 1 a B", "line 3: node '1' is its own ancestor"),
        ("1 1 a T", "line 2: node '1' is its own ancestor"),
        ("1 root a T; 2 root a B; 2 1 b B", "line 4: node '2' has parent '1' here but 'root' on"),
        ("1 root a T; 2 root a T", "line 3: label 'T' of batch 'a' is also on line 2"),
        ("root root a T", "line 2: a node cannot be called 'root'"),
    ],
)
def test_mistakes_in_a_table(tmp_path, rows, message):
    path = write(tmp_path / "tree.tsv", rows_of(rows))
    assert f"{path}: {message}" in cellarbor("score", path, path, status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no annotation"),
        ("node\tparent\tbatch\tlabel\n", "holds no annotation"),
        ("node\tparent\tlabel\n1\troot\tT\n", "batch"),
        ("T cells\nB cells\n", "line 2: expected one root"),
        ("root\n--------a-T\n", "line 2: it is indented by more than one level"),
        ("root\n----a-T\n----b-T&a-T\n", "line 3: 'a-T' is in the tree twice"),
    ],
)
def test_files_that_hold_no_tree(tmp_path, text, message):
    path = tmp_path / "tree"
    path.write_text(text)
    stderr = cellarbor("score", path, path, status=1).stderr
    assert str(path) in stderr
    assert message in stderr
