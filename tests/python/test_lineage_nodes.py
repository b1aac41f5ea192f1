"""Trees with nodes that no study names, through every command that reads one."""

import csv
import json
import shutil

import pytest
from harness import cellarbor, read_table
from test_harmonize import STUDIES, make_cells, save

HEADER = "node\tparent\tbatch\tlabel\tname\n"
BARE = HEADER + "a\troot\ts\tT\t\nb\ta\tt\tCD4\t\nc\ta\tt\tCD8\t\nd\troot\ts\tB\t\n"
GROUPED = (
    HEADER + "d\tlymphoid\ts\tB\t\nlymphoid\troot\t\t\t\na\tlymphoid\ts\tT\t\n"
    "x\ta\t\t\tNaive\nb\tx\tt\tCD4\t\nc\tx\tt\tCD8\t\nempty\troot\t\t\tStroma\n"
)
TEXT = "root\n----[lymphoid]\n--------'s-T'\n------------[a & b]\n"
TEXT += "----------------'t-CD4'\n----------------t-CD8\n--------'s-B'\n"


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("convention", ["paper", "otharmonizer"])
def test_scores_leave_lineages_out(tmp_path, convention):
    bare = written(tmp_path, "bare.tsv", BARE)
    for tree in written(tmp_path, "a.tsv", GROUPED), written(tmp_path, "a.txt", TEXT):
        for pair in (tree, bare), (bare, tree):
            done = cellarbor("score", *pair, "--json", "--convention", convention)
            assert json.loads(done.stdout) == {"ah_f1": 1, "teds": 1, "pcbs": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GROUPED + "x\ta\t\t\tAgain\n", "line 9: the lineage 'x' has a row already"),
        (BARE + "e\troot\ts\t\t\n", "line 6: batch 's' has no label here"),
        (GROUPED + "e\troot\ts\tT\t\n", "line 9: label 'T' of batch 's' is also on line 4"),
        (HEADER + "a\troot\t\t\tAlone\n", "holds no annotation"),
    ],
)
def test_a_slip_is_told_with_its_line(tmp_path, text, message):
    tree = written(tmp_path, "tree.tsv", text)
    assert message in cellarbor("score", tree, tree, status=1).stderr


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return dict(zip(STUDIES, save(make_cells(), tmp_path_factory.mktemp("studies")), strict=True))


@pytest.fixture(scope="module")
def curated(files, tmp_path_factory):
    """An atlas whose curator grouped a with b, and all outside abcd, and added an empty node."""
    out = tmp_path_factory.mktemp("atlas") / "atlas"
    cellarbor("atlas", files["coarse"], files["fine"], "--label-key", "type", "-o", out)
    rows = [row for row in read_table(out / "tree.tsv") if row["label"]]
    top = next(row["node"] for row in rows if row["label"] == "abcd")
    for row in rows:
        row["parent"] = {"a": "x", "b": "x", "c": top, "d": top, "abcd": "root"}.get(
            row["name"], "y"
        )
    rows += [
        {"node": "x", "parent": top, "name": "First pair"},
        {"node": "y", "parent": "root", "name": "It's the rest"},
        {"node": "z", "parent": "y"},
    ]
    with open(out / "tree.tsv", "w", newline="") as table:
        writer = csv.DictWriter(table, rows[0], delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return out


def test_a_model_has_the_lineages_of_its_tree(files, curated, tmp_path):
    model = tmp_path / "model.h5"
    cellarbor("train", files["fine"], "--label-key", "type", "--tree", curated, "-o", model)
    cellarbor("inspect", model)
    cellarbor("annotate", files["fine"], "--model", model, "-o", tmp_path / "out")
    counts = read_table(tmp_path / "out/counts.tsv")
    cells = {row["label"]: int(row["cells"]) for row in reversed(counts)}
    assert cells["First pair"] == cells["a"] + cells["b"] > 100
    assert cells["It's the rest"] == cells["ef"] + cells["g"] + cells["h"] > 100


def test_a_graft_keeps_lineages_and_lets_a_label_join_one(files, curated, tmp_path):
    old = shutil.copytree(curated, tmp_path / "old")
    new = tmp_path / "new"
    cellarbor("graft", files["middle"], "--atlas", old, "-o", new, ranks=2)
    rows = read_table(new / "tree.tsv")
    own = {row["node"]: (row["parent"], row["batch"], row["label"], row["name"]) for row in rows}
    assert own["x"][1:] == ("middle", "ab", "First pair")
    assert own["y"] == ("root", "", "", "It's the rest")
    assert own["z"] == ("y", "", "", "z")
    assert {row["name"] for row in rows if row["parent"] == "x"} == {"a", "b"}
    assert {row["name"] for row in rows if row["parent"] == "y"} == {"ef", "g", "h", "z"}
    changes = {(row["change"], row["name"]) for row in read_table(new / "changes.tsv")}
    assert ("joined", "First pair") in changes
    assert not changes & {("moved", "a"), ("moved", "g")}
    assert "----[It's the rest]\n" in (new / "tree.txt").read_text()
    assert ")'It''s the rest'" in (new / "tree.nwk").read_text()
    assert "y" in {row["node"] for row in read_table(new / "markers.tsv")}
    assert cellarbor("score", new / "tree.tsv", new / "tree.txt").stdout.count("1.000000") == 3

    (new / "tree.tsv").write_text((new / "tree.tsv").read_text().replace("It's the rest", "Rest"))
    cellarbor("annotate", files["fine"], "--model", new, "-o", tmp_path / "labels")
    assert "Rest" in {row["label"] for row in read_table(tmp_path / "labels/counts.tsv")}
