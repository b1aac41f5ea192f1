"""Finding and naming lineages, on simulations whose hierarchy is known."""

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from scipy import sparse
from test_harmonize import ancestors, save

GENES, PROGRAM = 900, 30
# A type is a letter. It has the genes of its own program switched on, and those of its clades.
CLADES = ["abcdef", "abc", "def", "ghi"]
TYPES = "abcdefghij"
NAMES = {
    **dict(zip("abc", ["T cells CD4+", "CD8 T", "Treg"], strict=True)),
    **dict(zip("def", ["CD14 Mono", "Macrophages", "Neutrophil"], strict=True)),
    **dict(zip("ghij", ["cluster 1", "cluster 2", "cluster 3", "Hepatocyte"], strict=True)),
}
OBO = "format-version: 1.2\n" + "".join(
    f"\n[Term]\nid: X:{name[:3]}\nname: {name}\n" + (f"is_a: X:{parent}\n" if parent else "")
    for name, parent in [
        ("cell", ""),
        ("phagocyte", "cel"),
        ("hepatocyte", "cel"),
        *((kind, "pha") for kind in ("monocyte", "macrophage", "neutrophil")),
    ]
)


def program(clade, clades):
    first = PROGRAM * [*TYPES, *clades].index(clade)
    return slice(first, first + PROGRAM)


def make_study(types, seed, clades=CLADES, names=None, cells=30, shift=0.3):
    """Each study has its own depth, and its own factor for each gene."""
    base = np.random.default_rng(0).normal(-1, 0.7, GENES)
    random = np.random.default_rng(seed)
    kinds = np.repeat([*types], cells)
    levels = np.tile(base + random.normal(0, shift, GENES) + seed % 2, (len(kinds), 1))
    for clade in [*TYPES, *clades]:
        levels[np.isin(kinds, [*clade]), program(clade, clades)] += 2.5
    labels = [names[kind] if names else str(TYPES.index(kind)) for kind in kinds]
    obs = pd.DataFrame({"type": labels, "kind": kinds}, index=map(str, range(len(kinds))))
    study = anndata.AnnData(sparse.csr_matrix(random.poisson(np.exp(levels)), dtype="f"), obs=obs)
    study.var_names = [f"G{gene}" for gene in range(GENES)]
    study.obsm["X_true"] = levels.reshape(-1, GENES // PROGRAM, PROGRAM).mean(2)
    study.obsm["X_true"] += random.normal(0, 0.2, study.obsm["X_true"].shape) - seed % 2
    return study


def run(command, studies, folder, *options, **how):
    folder.mkdir(exist_ok=True)
    out = folder / ("model.h5" if command == "train" else "out")
    cellarbor(command, *save(studies, folder), "--label-key", "type", "-o", out, *options, **how)
    return out


def lineages(out, names=None):
    """Each one's row, by the types under it."""
    rows = read_table(out / "tree.tsv")
    parents = {row["node"]: row["parent"] for row in rows}
    kind_of = {names[kind] if names else str(at): kind for at, kind in enumerate(TYPES)}
    below = {row["node"]: set() for row in rows if not row["label"]}
    for row in rows:
        node = row["node"]
        while row["label"] and (node := parents[node]) != "root":
            below.get(node, set()).add(kind_of[row["label"]])
    return {"".join(sorted(below[row["node"]])): row for row in rows if not row["label"]}


def three_studies(**how):
    """No study has every type, and each lacks a different sixth of the genes of each program."""
    parts = {"x": "abdeghj", "y": "bcefhij", "z": "acdfgij"}
    return {
        name: make_study(types, seed, **how)[:, np.arange(GENES) % 6 != seed].copy()
        for seed, (name, types) in enumerate(parts.items(), 1)
    }


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return run("atlas", three_studies(), tmp_path_factory.mktemp("found"))


def test_the_lineages_are_the_true_clades_and_are_named_by_their_genes(found):
    rows = lineages(found)
    assert sorted(rows) == sorted(CLADES)
    for clade, row in rows.items():
        *genes, last = row["name"].split()
        own = range(GENES)[program(clade, CLADES)]
        assert last == "cell" and len(genes) == 2 and all(int(g[1:-1]) in own for g in genes)


def test_lineages_change_no_relation_and_ranks_change_no_lineage(found, tmp_path):
    flat = run("harmonize", three_studies(), tmp_path / "flat", "--no-lineages")
    assert not lineages(flat) and ancestors(flat) == ancestors(found)
    backwards = dict(reversed(three_studies().items()))
    shared = run("harmonize", backwards, tmp_path / "shared", ranks=3)
    assert (shared / "tree.txt").read_text() == (found / "tree.txt").read_text()


def test_an_embedding_alone_has_lineages(tmp_path):
    studies = {name: study[:, :0].copy() for name, study in three_studies().items()}
    rows = lineages(run("harmonize", studies, tmp_path, "--embedding", "X_true"))
    # The types outside abcdef are truly nearer to each other than to it.
    assert {"abc", "def", "ghi"} <= {*rows} <= {*CLADES, "ghij"}


@pytest.mark.parametrize("names", [None, NAMES])
def test_equidistant_types_have_none_whatever_their_names(tmp_path, names):
    assert not lineages(run("harmonize", three_studies(clades=[], names=names), tmp_path), names)


def test_a_study_is_no_lineage(tmp_path):
    parts = {"x": "abcde", "y": "fghij"}
    studies = {n: make_study(t, len(n) + ord(n), [], shift=1) for n, t in parts.items()}
    assert not lineages(run("harmonize", studies, tmp_path))


def test_names_come_from_terms_and_else_from_words(tmp_path):
    (tmp_path / "small.obo").write_text(OBO)
    studies = three_studies(names=NAMES)
    rows = lineages(run("harmonize", studies, tmp_path / "words"), NAMES)
    assert [rows[clade]["name"] for clade in CLADES[:3]] == [
        "Immune cell",
        "T cell",
        "Myeloid cell",
    ]
    out = run("harmonize", studies, tmp_path / "terms", "--ontology", tmp_path / "small.obo")
    rows = lineages(out, NAMES)
    assert (rows["def"]["name"], rows["def"]["term"]) == ("phagocyte", "X:pha")
    assert (rows["abc"]["name"], rows["abc"]["term"]) == ("T cell", "")


def test_cells_overrule_a_wrong_name_and_the_lineage_does_not_take_it(tmp_path):
    names = {**NAMES, "c": "Hepatocyte", "j": "Treg"}
    rows = lineages(run("harmonize", three_studies(names=names), tmp_path), names)
    assert {"abc", "def", "ghi"} <= {*rows} <= {*CLADES}
    assert rows["abc"]["name"] == "T cell / Hepatocyte"


def test_no_names_gives_the_lineages_of_numbered_clusters(found, tmp_path):
    names = {**NAMES, "c": "Neutrophil", "f": "Treg"}  # close types, whose names would count
    out = run("harmonize", three_studies(names=names), tmp_path, "--no-names")
    assert {*lineages(out, names)} == {*lineages(found)}


def test_a_graft_fills_old_lineages_and_a_repeated_one_adds_none(tmp_path):
    studies = {"x": make_study("abdegj", 1), "y": make_study("abdegj", 2)}
    atlas = run("atlas", studies, tmp_path / "0")
    old = lineages(atlas)
    assert sorted(old) == ["ab", "abde", "de"]
    for seed in 3, 4:
        added = {f"new{seed}": make_study(TYPES, seed)}
        atlas = run("graft", added, tmp_path / str(seed), "--atlas", atlas)
        rows = lineages(atlas)
        assert sorted(rows) == sorted(CLADES)
        changes = read_table(atlas / "changes.tsv")
        listed = {row["node"] for row in changes if row["change"] == "added" and not row["label"]}
        assert listed == ({rows["ghi"]["node"]} if seed == 3 else set())
        for before, now in ("ab", "abc"), ("abde", "abcdef"), ("de", "def"):
            assert [old[before][key] for key in ("node", "name")] == [
                rows[now][key] for key in ("node", "name")
            ]
    assert {row["change"] for row in changes} == {"joined"}


@pytest.mark.parametrize("ranks", [0, 2])
def test_an_unsure_cell_gets_its_lineage_and_no_other_label_changes(tmp_path, ranks):
    reference = make_study("aaaaaadeghi", 1, names=NAMES)
    reference.obs.iloc[:180, 0] = np.repeat([f"CD4 T {number}" for number in range(6)], 30)
    query = make_study("aaaddeeghj", 2)
    (path,) = save({"query": query}, tmp_path)
    cells = {}
    for name, options in ("flat", ["--no-lineages"]), ("deep", []):
        options.append("--no-adapt")
        model = run("train", {"reference": reference}, tmp_path / name, *options, ranks=ranks)
        cellarbor("annotate", path, "--model", model, "-o", tmp_path / name / "out")
        cells[name] = pd.DataFrame(read_table(tmp_path / name / "out/labels.tsv"))
    flat, deep = cells.values()
    unsure = flat["reason"] == "unsure"
    assert unsure.sum() > 30 and {*query.obs["kind"][unsure.to_numpy()]} == {"a"}
    assert {*deep["label"][unsure]} == {"CD4 T cell"} and {*deep["reason"][unsure]} == {""}
    assert deep["label"][~unsure].equals(flat["label"][~unsure])
    assert deep["best_label"].equals(flat["best_label"])
    assert {*deep["reason"][-30:]} == {"new"} and "level1" not in flat
    counts = pd.DataFrame(read_table(tmp_path / "deep/out/counts.tsv")).astype({"cells": int})
    assert {*counts.groupby("level")["cells"].sum()} == {len(deep)}

    tested = ["evaluate", tmp_path / "deep/reference.h5ad", "--label-key", "type", "--folds", 2]
    tested.append("--no-adapt")
    assert " 0.0% unsure" in cellarbor(*tested, "-o", tmp_path / "tested", ranks=ranks).stdout
    assert " 0.0% unsure" not in cellarbor(*tested, "--no-lineages").stdout
