"""Batches of one or two labels, whose platform cannot be told from their matches."""

import anndata
import pytest
from harness import read_table
from test_harmonize import ancestors, harmonize, make_cells, save, true_ancestors

CASES = {
    "joins its type": {"sorted": ["e"], "whole": [*"abcefg"]},
    "lacks its type": {"sorted": ["h"], "whole": [*"abcefg"]},
    "lacks its type but not its sibling": {"sorted": ["d"], "whole": [*"abcefg"]},
    "holds two types": {"sorted": ["ef"], "whole": [*"abcefg"]},
    "is part of a label": {"sorted": ["e"], "whole": ["a", "b", "c", "ef", "g"]},
    "two lone labels of one type": {"one": ["g"], "other": ["g"]},
    "two lone labels of different types": {"one": ["g"], "other": ["a"]},
    "a population to a file": {f"sorted_{x}": [x] for x in "abegh"} | {"whole": [*"abcefg"]},
}


def check(studies, parts, folder, *options):
    harmonize(save(parts, folder), folder / "out", "--no-report", "--no-names", *options)
    assert ancestors(folder / "out") == true_ancestors(studies)


@pytest.mark.parametrize("case", CASES)
def test_genes_place_a_lone_label(tmp_path, case):
    check(CASES[case], make_cells(CASES[case]), tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_a_given_embedding_places_a_lone_label(tmp_path, case):
    parts = {
        name: anndata.AnnData(obs=part.obs, obsm=part.obsm)
        for name, part in make_cells(CASES[case]).items()
    }
    check(CASES[case], parts, tmp_path, "--embedding", "X_true")


@pytest.mark.parametrize("labels", ["gh", "eh", "ae"])
def test_two_types_join_their_own_and_no_others(tmp_path, labels):
    studies = {"small": [*labels], "whole": [*"abcdef"]}
    check(studies, make_cells(studies), tmp_path)


def test_a_lone_label_with_few_genes_and_no_embedding_is_doubtful(tmp_path):
    parts = {
        name: part[:, :40].copy() for name, part in make_cells(CASES["joins its type"]).items()
    }
    harmonize(save(parts, tmp_path), tmp_path / "out", "--no-report", "--no-names")
    (row,) = (row for row in read_table(tmp_path / "out/tree.tsv") if row["batch"] == "sorted")
    assert ancestors(tmp_path / "out")["sorted", "e"] == {("sorted", "e")}
    assert float(row["support"]) < 0.5
