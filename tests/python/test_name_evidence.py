"""Names shift the odds of the default tree, and cells overrule them."""

import numpy as np
import pandas as pd
import pytest
from harness import read_table
from test_harmonize import ancestors, harmonize, make_cells, save, true_ancestors

STUDIES = {"one": ["ab", "e", "g", "h"], "other": ["a", "b", "e", "g", "h"]}
NAMES = {
    "one": {"ab": "T cells", "e": "Fibroblasts", "g": "Platelets", "h": "B cells"},
    "other": {"a": "CD4 T", "b": "CD8 T", "e": "fibroblast", "g": "B", "h": "Platelet"},
}


def named(studies, names, genes=None):
    parts = make_cells(studies, 40)
    for batch, part in parts.items():
        part.obs["type"] = part.obs["type"].map(names[batch])
    return {batch: part[:, :genes].copy() for batch, part in parts.items()}


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    """The second study has the names of its last two labels the wrong way round."""
    folder = tmp_path_factory.mktemp("swapped")
    harmonize(save(named(STUDIES, NAMES), folder), folder / "out", "--write-clues")
    return folder / "out"


def test_cells_overrule_swapped_names(swapped):
    def renamed(key):
        return key[0], NAMES[key[0]][key[1]]

    truth = {renamed(a): set(map(renamed, above)) for a, above in true_ancestors(STUDIES).items()}
    assert ancestors(swapped) == truth


def test_swapped_names_give_the_odds_of_the_right_ones(swapped, tmp_path):
    right = NAMES | {"other": NAMES["other"] | {"g": "Platelet", "h": "B"}}
    harmonize(save(named(STUDIES, right), tmp_path), tmp_path / "out", "--write-clues")
    got, want = (pd.read_csv(x / "clues.tsv", sep="\t") for x in (swapped, tmp_path / "out"))
    assert want["name_equal_a"].sum() == 3
    np.testing.assert_array_equal(
        got.filter(regex="^(odds|name)_"), want.filter(regex="^(odds|name)_")
    )


def test_names_that_may_be_synonyms_are_no_sign_of_a_swap(tmp_path):
    names = {
        "one": {"a": "Monocytes", "e": "Parietal", "g": "T cells"},
        "other": {"a": "Macrophages", "e": "Oxyntic", "g": "T"},
    }
    studies = {batch: [*own] for batch, own in names.items()}
    harmonize(save(named(studies, names), tmp_path), tmp_path / "out", "--write-clues")
    pairs = pd.read_csv(tmp_path / "out/clues.tsv", sep="\t").set_index(["label_a", "label_b"])
    different = pairs.index[pairs["name_different_a"] == 1]
    assert {"Monocytes", "Macrophages"} in map(set, different)


def test_cells_overrule_a_wrong_name_that_is_no_swap(tmp_path):
    """One study calls a type of another lineage by the name of the other's."""
    studies = {"one": [*"abeg"], "other": [*"abef"]}
    names = {"a": "T cells", "b": "NK", "e": "Fibroblasts", "f": "Platelets", "g": "Platelets"}
    harmonize(save(named(studies, dict.fromkeys(studies, names)), tmp_path), tmp_path / "out")
    above = ancestors(tmp_path / "out")
    assert ("other", "T cells") in above["one", "T cells"]
    assert above["one", "Platelets"] == {("one", "Platelets")}


def test_relations_say_where_names_were_overruled(swapped):
    rows = read_table(swapped / "relations.tsv")
    said = [(frozenset((r["label_a"], r["label_b"])), r["names"], r["in_tree"]) for r in rows]
    overruled = [found for found, row in zip(said, rows) if row["names_overruled"]]
    assert len(overruled) == 4 and set(overruled) == {
        (frozenset(("Platelets", "Platelet")), "equal", "apart"),
        (frozenset(("B cells", "B")), "equal", "apart"),
        (frozenset(("Platelets", "B")), "different", "equal"),
        (frozenset(("B cells", "Platelet")), "different", "equal"),
    }
    assert (frozenset(("Fibroblasts", "fibroblast")), "equal", "equal") in said


def test_names_that_may_be_synonyms_are_not_overruled_and_nested_strangers_are(tmp_path):
    names = {
        "one": {"ab": "Macrophages", "e": "beta", "g": "alpha", "h": "1"},
        "other": {"a": "Kupffer", "b": "B", "e": "type B pancreatic", "g": "A cell", "h": "2"},
    }
    harmonize(save(named(STUDIES, names), tmp_path), tmp_path / "out", "--no-report")
    rows = read_table(tmp_path / "out/relations.tsv")
    said = {frozenset((r["label_a"], r["label_b"])): r for r in rows}
    assert [pair for pair, row in said.items() if row["names_overruled"]] == [{"Macrophages", "B"}]
    row = said[frozenset(("beta", "type B pancreatic"))]
    assert (row["in_tree"], row["names"]) == ("equal", "")


def test_a_node_is_not_named_after_a_label_that_claims_its_sibling(tmp_path):
    studies = {"one": [*"aeg"], "two": [*"aeg"], "fine": [*"abeg"]}
    names = {"a": "T cells", "e": "1", "g": "2"}
    names = {"one": names, "two": names, "fine": {**names, "a": "CD4 T", "b": "CD8 T"}}
    obo = tmp_path / "small.obo"
    obo.write_text(
        "[Term]\nid: X:0\nname: cell\n[Term]\nid: X:1\nname: T cell\nis_a: X:0\n"
        "[Term]\nid: X:2\nname: CD4 T cell\nis_a: X:1\n"
    )
    rules = tmp_path / "rules.tsv"
    rules.write_text(
        "batch_a\tlabel_a\trelation\tbatch_b\tlabel_b\n"
        + "".join(f"{batch}\tT cells\tequal\tfine\tCD4 T\n" for batch in ("one", "two"))
    )
    options = ["--ontology", obo, "--constraints", rules, "--no-report"]
    harmonize(save(named(studies, names), tmp_path), tmp_path / "out", *options)
    rows = read_table(tmp_path / "out/tree.tsv")
    assert {(r["name"], r["term"]) for r in rows if r["label"] == "T cells"} == {("CD4 T", "X:2")}


@pytest.mark.parametrize(
    ("name", "options", "joins"),
    [("NK cells", (), True), ("NK cells", ("--no-names",), False), ("cluster 3", (), False)],
)
def test_names_decide_where_cells_cannot(tmp_path, name, options, joins):
    """A label that is alone in its batch, with too few genes to place it."""
    studies = {"sorted": ["e"], "whole": [*"aeg"]}
    own = "natural killer" if name == "NK cells" else name
    names = {"sorted": {"e": own}, "whole": {"a": "B", "e": name, "g": "Platelet"}}
    harmonize(save(named(studies, names, 40), tmp_path), tmp_path / "out", "--no-report", *options)
    assert (("whole", name) in ancestors(tmp_path / "out")["sorted", own]) == joins
    assert any(row["names"] for row in read_table(tmp_path / "out/relations.tsv")) == joins
