"""An edited tree: from a table or the report, through `atlas --tree`, to `train` and `graft`."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from harness import cellarbor, read_table
from report_page import Page
from test_harmonize import STUDIES, make_cells, save
from test_ontology import ID, OBO

# Unlike the cells' tree, this has "e" and "f" as one, and "g" of one study under "cd".
EDITED = """\
node parent batch label name
big root coarse abcd Big
ab big middle ab ab
cd big middle cd cd
stray cd middle g Stray
rest root - - The_rest
ef rest coarse ef ef
one ef middle e e_and_f
one ef middle f e_and_f
g rest coarse g =g
"""
ROWS = [[field.strip("-") for field in line.split()] for line in EDITED.splitlines()]
COMMON = ["--label-key", "type"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    return dict(zip(STUDIES, save(make_cells(cells_a_leaf=30), folder), strict=True))


def write(path, rows, **how):
    with open(path, "w", newline="") as file:
        csv.writer(file, **{"delimiter": "\t", **how}).writerows(rows)
    return path


def atlas(files, out, *options, **how):
    return cellarbor("atlas", files["coarse"], files["middle"], *COMMON, "-o", out, *options, **how)


def shape(table):
    return {tuple(row[column] for column in ROWS[0]) for row in read_table(table)}


@pytest.fixture(scope="module")
def built(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("built") / "atlas"
    atlas(files, out)
    return out


@pytest.fixture(scope="module")
def curated(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("curated")
    atlas(files, folder / "atlas", "--tree", write(folder / "edited.tsv", ROWS), ranks=2)
    return folder / "atlas"


def test_an_edited_tree_gives_a_whole_atlas(files, built, curated, tmp_path):
    wanted = {(*row[:4], row[4].replace("=", "'=")) for row in ROWS[1:]}
    assert shape(curated / "tree.tsv") == wanted
    assert {path.name for path in curated.iterdir()} == {path.name for path in built.iterdir()}
    assert "search" not in json.loads((curated / "run.json").read_text())
    names = {(batch, label): name for _, _, batch, label, name in wanted}
    for row in read_table(curated / "labels.tsv"):
        assert row["harmonized"] == names[row["batch"], row["label"]]
    assert "e_and_f" in {row["name"] for row in read_table(curated / "markers.tsv")}

    before, after = (read_table(folder / "relations.tsv") for folder in (built, curated))
    same = ["batch_a", "label_a", "batch_b", "label_b", "relation"]
    assert [[row[c] for c in same] for row in after] == [[row[c] for c in same] for row in before]
    (pair,) = [row for row in after if row["label_a"] == row["label_b"] == "g"]
    assert (pair["relation"], pair["in_tree"]) == ("equal", "apart")

    cellarbor("annotate", files["fine"], "--model", curated, "-o", tmp_path / "labels")
    assert "e_and_f" in {row["best_label"] for row in read_table(tmp_path / "labels/labels.tsv")}


def test_the_edits_stay_through_a_graft(files, curated, tmp_path):
    cellarbor("graft", files["fine"], "--atlas", curated, "-o", tmp_path)
    rows = read_table(tmp_path / "tree.tsv")
    parents = {row["node"]: row["parent"] for row in rows}
    old = {row[0] for row in ROWS} | {"root"}

    def old_parent(node):
        return parents[node] if parents[node] in old else old_parent(parents[node])

    kept = {
        (row["node"], old_parent(row["node"]), row["batch"], row["label"], row["name"])
        for row in rows
        if row["node"] in old and row["batch"] != "fine"
    }
    assert kept == shape(curated / "tree.tsv")
    assert {parents[row["node"]] for row in rows if row["label"] in ("a", "b")} == {"ab"}


def test_a_spreadsheets_table_and_a_part_of_the_tree(files, tmp_path):
    rows = [["My tree"], [name.title() for name in ROWS[0]], *ROWS[:0:-1], [""] * 5]
    rows[2] = ["g", "rest", " coarse", "g\N{NO-BREAK SPACE}", "g"]
    tree = write(tmp_path / "tree.csv", rows, delimiter=";")
    done = atlas(files, tmp_path / "out", "--tree", tree, "--subtree", "The_rest")
    assert "all excluded: 4" in done.stderr
    assert {row[0] for row in shape(tmp_path / "out/tree.tsv")} == {"rest", "ef", "one", "g"}


def changed(row, column, text):
    rows = [list(own) for own in ROWS]
    rows[row][ROWS[0].index(column)] = text
    return rows


def test_a_nodes_first_row_names_it_and_lineages_are_no_types(files, tmp_path):
    tree = write(tmp_path / "tree.tsv", changed(7, "name", "Renamed"))
    told = atlas(files, tmp_path / "out", "--tree", tree).stderr
    assert {row[4] for row in shape(tmp_path / "out/tree.tsv") if row[0] == "one"} == {"Renamed"}
    assert "node 'one' is named 'Renamed' by its first row, and not 'e_and_f'" in told
    assert "8 labels make 7 cell types" in told


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:-1], "batch 'coarse' has labels without a row: 'g'"),
        ([*ROWS, ["z", "root", "middle", "z", ""]], "label 'z' in batch 'middle'; remove its row"),
        (changed(2, "label", "2-Sep"), "'2-Sep' in batch 'middle', and no row has its 'ab'"),
        (changed(2, "batch", "Middle"), "as the batches are"),
        (changed(1, "parent", "stray"), "is its own ancestor"),
        (changed(1, "parent", "nowhere"), "line 2: parent 'nowhere' is not in the node column"),
        (changed(2, "name", "The_rest"), "nodes 'ab' and 'rest' are both named 'The_rest'"),
        (changed(2, "name", "root"), "are both named 'root'"),
        ([*ROWS, ROWS[2]], "is also on line 3"),
    ],
)
def test_slips_are_refused_before_any_work(files, tmp_path, rows, message):
    tree = write(tmp_path / "slip.tsv", rows)
    told = atlas(files, tmp_path / "out", "--tree", tree, status=1).stderr
    assert message in told and "slip.tsv" in told
    assert not (tmp_path / "out").exists()


def test_the_report_shows_lineages(browser, curated):
    with Page(browser, curated) as page:
        cells = sum(
            int(r["cells"])
            for r in read_table(curated / "tree.tsv")
            if r["node"] in ("ef", "one", "g")
        )
        assert page.rows(".rows .lineage") == [
            ["The_rest", "lineage of 3 cell types", str(cells), ""]
        ]
        page.click(".rows .name", "The_rest")
        assert page.texts("aside td button") == ["ef", "=g"]
        page.click("aside td button", "=g")
        assert page.texts("aside .lead p")[0] == "The_rest ›"
        page.click("aside button", "Edit")
        assert len(page.work_every_control()) >= 35


def edit(page, node, control, value, action):
    """Use one line of a node's form, and give its complaint."""
    page.click(".rows .name", node)
    (page.type if control.startswith("Name") else page.choose)(
        f".editor [aria-label{'^' if 'Other' in control else ''}='{control}']", value
    )
    page.click(".editor button", action)
    return page.texts(".editor .problem")[0]


def test_the_reports_edits_come_back_as_its_tree(browser, files, tmp_path):
    """Two files of one name make batches that are named by paths, which the page does not have."""
    odd, new = '=<img src=x>"β', "</script><b>new"
    paths = {study: tmp_path / study / "cells.h5ad" for study in ("coarse", "middle")}
    for study, path in paths.items():
        path.parent.mkdir()
        shutil.copy(files[study], path)
    (tmp_path / "terms.obo").write_text(OBO)
    ontology = ["--ontology", tmp_path / "terms.obo"]
    rows = [[*row[:2], str(paths.get(row[2], row[2])), *row[3:]] for row in ROWS]
    rows = [[*row, {"node": "label_term", "stray": ID["bg"]}.get(row[0], "")] for row in rows]
    atlas(paths, tmp_path / "first", "--tree", write(tmp_path / "first.tsv", rows), *ontology)

    def outline(page):
        depths = browser.run("all('[role=treeitem]').map((row) => Number(row.ariaLevel))")
        return [
            (depth, *row[:3]) for depth, row in zip(depths, page.rows(".rows .row"), strict=True)
        ]

    with Page(browser, tmp_path / "first") as page:
        page.click("aside button", "Edit")
        start = outline(page)
        assert not edit(page, "ab", "Name", odd, "Rename")
        assert not edit(page, "e_and_f", "Other node", "(a new one)", "Move label")
        assert not edit(page, "=g", "Other node", "Stray", "Move label")
        for _ in range(3):
            page.click("#edits button", "Undo")
        assert outline(page) == start and page.texts("#edits") == [""]

        assert "Another node" in edit(page, "ab", "Name", "cd", "Rename")
        assert "Another node" in edit(page, "ab", "Name of a new lineage", "root", "Add above")
        assert "Type a name" in edit(page, "ab", "Name", " ", "Rename")
        page.click(".rows .name", "Big")
        assert not {"Big", "ab", "Stray"} & {*page.texts("[aria-label='New parent'] option")}
        assert not edit(page, "ab", "Name", odd, "Rename")
        assert not edit(page, "=g", "Name of a new lineage", new, "Add above")
        assert not edit(page, "Stray", "New parent", new, "Move")
        assert not edit(page, "e_and_f", "Other node", "(a new one)", "Move label")
        page.click(".rows .name", "The_rest")
        page.click(".editor button", "Remove it, and keep its members")
        assert odd in page.save_svg("#map")
        shown = [(d, name.removesuffix("!"), *rest) for d, name, *rest in outline(page)]
        saved = Path(shutil.copy(page.save("#edits button", "Download tree.tsv"), tmp_path))
    assert {(depth, name) for depth, name, *_ in shown} == {
        *[(1, name) for name in ("Big", "ef", new)],
        *[(2, name) for name in (odd, "cd", "e", "e_and_f", "=g", "Stray")],
    }
    assert str(tmp_path) not in saved.read_text()

    atlas(paths, tmp_path / "second", "--tree", saved, *ontology)
    with Page(browser, tmp_path / "second") as page:
        again = [(d, name.removesuffix("!"), *rest) for d, name, *rest in outline(page)]
    assert sorted(again) == sorted(shown)
    terms = {row["name"]: row["label_term"] for row in read_table(tmp_path / "second/tree.tsv")}
    assert terms["Stray"] == ID["bg"]
    cellarbor("train", *paths.values(), *COMMON, "--tree", saved, "-o", tmp_path / "model.h5")
    assert new in cellarbor("inspect", tmp_path / "model.h5").stdout


def test_a_curator_may_overrule_a_studys_levels(tmp_path):
    fine = make_cells({"fine": list("abef")}, 20)["fine"]
    fine.obs["broad"] = fine.obs["type"].replace({"a": "ab", "b": "ab", "e": "ef", "f": "ef"})
    (path,) = save({"fine": fine}, tmp_path)
    parents = {"ab": "root", "ef": "root", "a": "ab", "b": "ab", "e": "ef", "f": "ab"}
    rows = [(label, parent, "fine", label, label) for label, parent in parents.items()]
    tree = write(tmp_path / "tree.tsv", [ROWS[0], *rows])
    cellarbor("atlas", path, "--label-key", "broad,type", "--tree", tree, "-o", tmp_path / "out")
    assert shape(tmp_path / "out/tree.tsv") == {*rows}
