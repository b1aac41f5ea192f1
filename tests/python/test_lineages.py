"""Finding and naming lineages, on simulations whose hierarchy is known."""

import json
import re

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
        listed = {m["gene"] for m in read_table(found / "markers.tsv") if m["node"] == row["node"]}
        assert {gene[:-1] for gene in genes} <= listed


def test_a_name_has_genes_that_most_members_measured_in_one_spelling(tmp_path):
    """Study x alone has half of each program, and writes every other gene as mice have it."""
    studies = {"x": make_study("adgj", 1), "y": make_study(TYPES, 2)[:, np.arange(GENES) % 4 < 2]}
    studies["x"].X = studies["x"].X.multiply(1 + 3 * (np.arange(GENES) % 4 > 1)).tocsr()
    for study in studies.values():
        study.var_names = [f"{'GN' if int(g[1:]) % 2 else 'Gn'}{g[1:]}" for g in study.var_names]
    rows = lineages(run("harmonize", studies, tmp_path))
    assert sorted(rows) == sorted(CLADES)
    for row in rows.values():
        first, second, _ = row["name"].split()
        assert first[:2] == second[:2] and int(first[2:-1]) % 4 < 2 and int(second[2:-1]) % 4 < 2


def test_all_but_one_lineage_is_no_lineage(tmp_path):
    """Each of the others has some of the genes that ghi lacks, but no gene is on in most."""
    studies = {name: make_study(TYPES, seed, ["ghi"]) for seed, name in enumerate("xy", 1)}
    is_on = np.random.default_rng(0).random((len(TYPES), GENES)) < 0.45
    is_on &= np.outer([kind not in "ghi" for kind in TYPES], np.arange(GENES) >= 700)
    for study in studies.values():
        study.X = study.X.multiply(1 + 3 * is_on[study.obs["type"].astype(int)]).tocsr()
    assert {*lineages(run("harmonize", studies, tmp_path))} == {"ghi"}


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


def test_a_lineage_has_a_term_that_others_share_or_that_one_member_lacks(tmp_path):
    kinds = ("T cell", "NK cell", "B cell", "plasma cell")
    (tmp_path / "small.obo").write_text(
        OBO
        + "\n[Term]\nid: X:lym\nname: lymphocyte\nis_a: X:cel\n"
        + "\n[Term]\nid: X:pro\nname: pro-B cell\nis_a: X:cel\n"
        + "".join(f"\n[Term]\nid: X:{kind[0]}\nname: {kind}\nis_a: X:lym\n" for kind in kinds)
    )
    names = {**NAMES, **dict(zip("abcdef", ["T 1", "T 2", "NK", "B", "Plasma", "ProB"]))}
    options = ["--ontology", tmp_path / "small.obo"]
    rows = lineages(run("harmonize", three_studies(names=names), tmp_path, *options), names)
    assert (rows["abcdef"]["name"], rows["abcdef"]["term"]) == ("Lymphocyte", "X:lym")
    assert (rows["abc"]["name"], rows["abc"]["term"]) == ("T cell / NK cell", "X:lym")
    assert rows["def"]["term"] == ""


@pytest.mark.parametrize(
    ("members", "others", "name"),
    [
        ("endo|cortex", "stele", "endo / cortex"),
        ("endo 1|endo 2", "stele", "endo 1 / endo 2"),
        ("Endo|endothelium 2", "stele", "Endothelial cell lineage"),
        ("Mono|Mono-like", "CD16 Mono", "Mono / Mono-like"),
        ("Mono-like|cDC-like", "B", "Myeloid-like cell"),
        ("OPC|Oligo 1|Oligo 2", "B", "Oligodendrocyte lineage"),
        ("Allantois|Mixed mesenchyme", "Gut", "Allantois / Mixed mesenchyme"),
        ("B|Activated B", "Memory B", "G G B cell"),
        ("hybrid|neurons", "B", "G G cell"),
        ("Mono|DC|Fooblast", "Mast", "G G cell"),
        ("trichoblast|atrichoblast|cortex", "stele", "G G cell"),
        ("Exc L5-6 IFNG-AS1|Exc L5 NREP-AS1|Exc L5 X", "Exc L2", "G G excitatory neuron"),
        ("Inh L1-6 LAMP5 A|Inh L1-3 LAMP5 NES", "Inh L1 VIP", "Inhibitory LAMP5 neuron"),
    ],
)
def test_a_name_says_no_more_than_the_members_do(tmp_path, members, others, name):
    """G stands for a marker."""
    clade = TYPES[: members.count("|") + 1]
    names = {kind: str(at) for at, kind in enumerate(TYPES)}
    names |= {**dict(zip(clade, members.split("|"), strict=True)), "j": others}
    studies = {"x": make_study(TYPES, 1, [clade], names, cells=15)}
    model = run("train", studies, tmp_path)
    types = json.loads(cellarbor("inspect", model, "--json").stdout)["types"]
    (parent,) = {row["parent"] for row in types if row["label"] in members.split("|")}
    assert re.sub(r"G\d+\+", "G", parent) == name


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


@pytest.mark.parametrize("how", ["found", "given", "edited"])
def test_a_new_label_cuts_across_a_found_lineage_but_not_a_curators(tmp_path, how):
    """The new label holds c, of the lineage abc, and d. A curator adds j to the lineage."""
    clades = ["abc"]
    studies = {"x": make_study("abcdghj", 1, clades), "y": make_study("abcdghj", 2, clades)}
    atlas = run("atlas", studies, tmp_path / "0")
    lineage = lineages(atlas)["abc"]["node"]
    if how == "given":
        atlas = run("atlas", studies, tmp_path / "1", "--tree", atlas / "tree.tsv")
    if how == "edited":
        table = pd.read_csv(atlas / "tree.tsv", sep="\t", dtype=str)
        table.loc[table["label"] == "9", "parent"] = lineage
        table.to_csv(atlas / "tree.tsv", sep="\t", index=False)
    atlas = run("graft", {"z": make_study("abcdghj", 3, clades)}, tmp_path / "2", "--atlas", atlas)
    added = make_study("abccdghj", 4, clades)
    added.obs["type"] = added.obs["type"].replace({"3": "2"})
    out = run("graft", {"new": added}, tmp_path / "3", "--atlas", atlas, ranks=2)
    (members,) = [kinds for kinds, row in lineages(out).items() if row["node"] == lineage]
    assert members == {"found": "ab", "given": "abc", "edited": "abcj"}[how]
    holds = [label for label in "23" if ("new", "2") in ancestors(out)["x", label]]
    assert holds == ["2", "3"] if how == "found" else len(holds) == 1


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
