"""Terms of an ontology: in trees, models and predictions, and as the truth of `score`."""

import gzip
import json
import shutil

import anndata
import pytest
from harness import cellarbor, read_table
from test_harmonize import make_cells, save

# Each term is named for its leaves. "b" has two parents; "h" is absent.
PARENTS = {
    "cell": [],
    **{name: ["cell"] for name in ["abcd", "ef", "g", "bg"]},
    **{name: ["abcd"] for name in ["ab", "cd"]},
    "a": ["ab"],
    "b": ["ab", "bg"],
    **{name: ["cd"] for name in "cd"},
    **{name: ["ef"] for name in "ef"},
}
ID = {name: f"CL:{number:07}" for number, name in enumerate(PARENTS)}
MORE = rf"""
[Term]
name: odd\, \{{one\}} \! ! its id comes second
id: CL:0000100
alt_id: CL:0000101
synonym: "the \"other\" one!" EXACT ABBREVIATION [PMID:1]
synonym: "related" RELATED []
synonym: "shared" EXACT []
synonym: "g" EXACT []
synonym: "Twin" EXACT []
exact_synonym: "old style" []
is_a: {ID["cell"]} {{is_inferred="true"}} ! cell
is_a: {ID["g"]} {{gci_relation="part_of", gci_filler="NCBITaxon:9606"}}
is_a: CARO:1 ! defined elsewhere
relationship: develops_from {ID["a"]}

[Term]
id: CL:0000102
name: second
synonym: "shared" EXACT []
synonym: "TWIN" EXACT []
is_a: {ID["cell"]}

[Term]
id: CL:0000103
name: obsolete replaced twice
is_obsolete: true
replaced_by: CL:0000104

[Term]
id: CL:0000104
is_obsolete: true
replaced_by: CL:0000100

[Term]
id: CL:0000105
name: obsolete dropped
is_obsolete: true
consider: CL:0000100

[Term]
id: CL:0000106
is_obsolete: true
replaced_by: CL:0000100
replaced_by: CL:0000102

[Term]
id: UBERON:1
name: liver

[Typedef]
id: develops_from
name: develops from
"""
OBO = "format-version: 1.2\ndata-version: small/1\n" + "".join(
    f"\n[Term]\nid: {ID[name]}\nname: {name}\n" + "".join(f"is_a: {ID[p]} ! {p}\n" for p in above)
    for name, above in PARENTS.items()
)
KEY = "cell_type_ontology_term_id"


@pytest.fixture(scope="module")
def obo(tmp_path_factory):
    path = tmp_path_factory.mktemp("ontology") / "small.obo"
    path.write_text(OBO + MORE)
    return path


@pytest.fixture(scope="module")
def parts():
    return make_cells(cells_a_leaf=30)


def build(command, parts, folder, *options, **how):
    files = save(parts, folder)
    common = ["--label-key", "type", "--embedding", "X_true", "-o", folder / "out"]
    return cellarbor(command, *files, *common, *options, **how)


def column(folder, name):
    return {(row["batch"], row["label"]): row[name] for row in read_table(folder / "tree.tsv")}


def with_ids(parts, key=KEY, **changed):
    """Ids as the labels say, but for those in `changed`: study_label=name, or a list of ids."""
    parts = {study: part.copy() for study, part in parts.items()}
    for study, part in parts.items():
        ids = [changed.get(f"{study}_{label}", label) for label in part.obs["type"]]
        part.obs[key] = [
            given[n % len(given)] if isinstance(given, list) else ID.get(given, "unknown")
            for n, given in enumerate(ids)
        ]
    return parts


def write_tree(path, rows):
    lines = ["node\tparent\tbatch\tlabel", *("\t".join(row.split()) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_names_synonyms_and_old_ids_lead_to_terms(obo, parts, tmp_path):
    odd = "CL:0000100"
    expected = {
        **dict.fromkeys(["odd, {one} !", 'The "other" ONE!', "old_style", "Twin"], odd),
        **dict.fromkeys([odd, "CL:0000101", "cl_0000103", "replaced twice"], odd),
        "http://purl.obolibrary.org/obo/CL_0000100": odd,
        "g": ID["g"],
        "TWIN": "CL:0000102",
        **dict.fromkeys(["twin", "shared", "related", "dropped", "CL:0000106"], ""),
        **dict.fromkeys(["liver", "develops from", "odd"], ""),
    }
    renamed = {study: parts[study].copy() for study in ("coarse", "fine")}
    labels = list(expected)
    renamed["fine"].obs["type"] = [labels[n % len(labels)] for n in range(parts["fine"].n_obs)]
    packed = tmp_path / "windows.obo.gz"
    packed.write_bytes(gzip.compress(obo.read_text().replace("\n", "\r\n").encode("utf-8-sig")))
    build("harmonize", renamed, tmp_path, "--ontology", packed)
    found = column(tmp_path / "out", "label_term")
    assert {label: found["fine", label] for label in expected} == expected
    record = json.loads((tmp_path / "out/run.json").read_text())["ontology"]
    assert record["version"] == "small/1"
    assert record["unusable"] == {
        **dict.fromkeys(["twin", "shared"], "ambiguous"),
        **dict.fromkeys(["dropped", "CL:0000106"], "obsolete"),
    }


def test_a_label_gets_the_term_that_covers_its_cells(obo, parts, tmp_path):
    given = with_ids(
        parts,
        "ids",
        coarse_abcd=[ID["a"], ID["a"], ID["c"]],
        middle_e=[ID["f"]] * 29 + [ID["g"]],
        middle_f=[ID["e"], "unknown", None],
        fine_a=["CL:9999999", "CL:9999999", ID["b"]],
        fine_h=["Second"],
    )
    done = build("harmonize", given, tmp_path, "--ontology", obo, "--term-key", "ids")
    found = column(tmp_path / "out", "label_term")
    assert found["coarse", "abcd"] == ID["abcd"]
    assert (found["middle", "e"], found["middle", "f"]) == (ID["f"], ID["e"])
    assert (found["fine", "a"], found["fine", "h"]) == (ID["a"], "CL:0000102")
    assert "'CL:9999999'" in done.stderr


def disagreements(folder):
    return {
        (row["batch"], row["term_name"], row["in_tree"], row["in_ontology"], row["other_term_name"])
        for row in read_table(folder / "disagreements.tsv")
    }


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, set()),
        ({"fine_a": "ab", "fine_c": "cd", "fine_d": "cd"}, set()),
        ({"fine_g": "bg"}, {("fine", "bg", "equal", "apart", "g")}),
        ({"fine_ef": "e", "middle_e": "f"}, {("fine", "e", "equal", "under", "ef")}),
        (
            {"fine_h": "c", "fine_c": "d"},
            {("", "c", "apart", "under", "cd")},
        ),
        ({"middle_ab": "a", "fine_a": "ab"}, None),
        (
            {"fine_h": "f"},
            {("", "f", "apart", "equal", "f"), ("", "f", "apart", "under", "ef")},
        ),
    ],
)
def test_disagreements_are_listed(obo, parts, tmp_path, changed, expected):
    build("harmonize", with_ids(parts, **changed), tmp_path, "--ontology", obo)
    found = disagreements(tmp_path / "out")
    if expected is None:
        assert {("", "ab", "under", "above", "a"), ("", "b", "under", "apart", "a")} <= found
    else:
        assert found == expected


def test_a_part_of_a_term_need_not_hold_the_terms_other_kinds(tmp_path):
    (tmp_path / "t.obo").write_text(OBO.replace("name: ef\n", "name: T cell\n"))
    found = {}
    for name in "T cells", "activated T cells":
        parts = make_cells({"one": ["e", "g", "h"], "two": ["e", "g"]}, 30)
        parts["one"].obs["type"] = parts["one"].obs["type"].replace({"h": name})
        options = ["--ontology", tmp_path / "t.obo", "--force"]
        build("harmonize", parts, tmp_path, *options)
        assert column(tmp_path / "out", "label_term")["one", name] == ID["ef"]
        found[name] = disagreements(tmp_path / "out")
    assert found == {"T cells": {("", "e", "apart", "under", "T cell")}, "activated T cells": set()}


def test_terms_pass_through_grafts_to_predictions(obo, parts, tmp_path):
    given = with_ids(parts, fine_d="none")
    for part in given.values():
        part.obs["type"] = "type " + part.obs["type"].astype(str)
    middle, query = save({"middle": given.pop("middle"), "query": parts["fine"]}, tmp_path)
    moved = shutil.copy(obo, tmp_path / "moved.obo")
    build("atlas", given, tmp_path, "--ontology", moved, ranks=2)
    moved.unlink()
    new = tmp_path / "new"
    cellarbor("graft", middle, "--atlas", tmp_path / "out", "-o", new)
    for (_, label), term in column(new, "term").items():
        assert term == ("" if label == "type d" else ID.get(label[5:], ""))
    nearest = {f"type {name}": name for name in ID} | {"type d": "cd", "type h": "", "unknown": ""}
    assert all(row["term_name"] == nearest[row["label"]] for row in read_table(new / "labels.tsv"))

    files = [tmp_path / f"{study}.h5ad" for study in parts]
    again = tmp_path / "again.h5"
    cellarbor("train", *files, "--label-key", "type", "--tree", new / "tree.tsv", "-o", again)
    for model in new / "model.h5", again:
        cellarbor("annotate", query, "--model", model, "-o", tmp_path / "labels", "--force")
        rows = read_table(tmp_path / "labels/labels.tsv")
        assert {"a", "cd", ""} <= {row["term_name"] for row in rows}
        for row in rows:
            assert row["term"] == ID.get(nearest[row["label"]], "")
            assert row["best_term_name"] == nearest[row["best_label"]]
    cells = anndata.read_h5ad(tmp_path / "labels/cells.h5ad").obs
    assert list(cells["term"].isna()) == [not row["term"] for row in rows]


def test_a_flat_model_has_terms(obo, parts, tmp_path):
    (fine,) = save({"fine": with_ids(parts, fine_h="bg")["fine"]}, tmp_path)
    cellarbor("train", fine, "--label-key", "type", "--ontology", obo, "-o", tmp_path / "m.h5")
    cellarbor("annotate", fine, "--model", tmp_path / "m.h5", "-o", tmp_path / "labels")
    found = {(r["best_label"], r["best_term"]) for r in read_table(tmp_path / "labels/labels.tsv")}
    assert found == {(label, ID.get(label, ID["bg"])) for label in parts["fine"].obs["type"]}


def score(*arguments):
    return json.loads(cellarbor("score", *arguments, "--json").stdout)


def test_the_ontology_scores_as_the_tree_that_it_implies(obo, tmp_path):
    rows = ["1 root s abcd", "2 1 t a", "3 root t c", "3 root u e", "4 root s ef", "4 root t ef"]
    true = ["1 root s abcd", "2 1 t a", "3 1 t c", "5 4 u e", "4 root s ef", "4 root t ef"]
    expected = score(write_tree(tmp_path / "a.tsv", rows), write_tree(tmp_path / "b.tsv", true))
    assert 0 < expected["ah_f1"] < 1
    rows[1:2] = ["9 1 u nameless", "2 9 t a"]
    tree = write_tree(tmp_path / "tree.tsv", rows)
    expected["without_term"] = ["u-nameless"]
    assert score(tree, "--ontology", obo) == score(tree, obo) == expected


@pytest.mark.parametrize(("parent", "is_right"), [("1", True), ("2", True), ("root", False)])
def test_either_parent_of_a_term_is_right(obo, tmp_path, parent, is_right):
    tree = write_tree(tmp_path / "t.tsv", ["1 root s ab", "2 root t bg", f"3 {parent} u b"])
    assert (min(score(tree, obo).values()) == 1) == is_right


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<?xml version="1.0"?>\n<rdf:RDF/>', "not its OWL"),
        ("[Term]\nid: A:1\n\n[Term]\nname: x\n", "line 4: the term has no id"),
        ("[Term]\nid: A:1\nis_a: A:2\n[Term]\nid: A:2\nis_a: A:1\n", "in a cycle"),
        ("[Term]\nid: A:1\nname: a\n", "fewer than two labels"),
    ],
)
def test_bad_ontologies_are_refused(tmp_path, text, cause):
    (tmp_path / "bad.obo").write_text(text)
    tree = write_tree(tmp_path / "tree.tsv", ["1 root s a", "2 root s b"])
    message = cellarbor("score", tree, "--ontology", tmp_path / "bad.obo", status=1).stderr
    assert cause in message and "bad.obo" in message


def test_a_wrong_column_of_terms_is_refused(obo, parts, tmp_path):
    options = ["--term-key", "tpye", "--ontology", obo]
    assert "no column 'tpye'" in build("harmonize", parts, tmp_path, *options, status=1).stderr
    assert "needs --ontology" in build("harmonize", parts, tmp_path, *options[:2], status=2).stderr
