"""Studies with different genes: each keeps its own, and an unmeasured gene is never a zero."""

import json
import re

import anndata
import h5py
import numpy as np
import pytest
from harness import cellarbor, read_table
from scipy import sparse
from studies import gene_names, normalized, read, save, study

GENES, TYPES = 1200, 5
NAMES = np.array(gene_names(GENES, "Gene"))
PANEL = np.arange(0, GENES, 8)
KEY = ("--label-key", "type")


def make_rates():
    """Each type has 40 markers, which the others express faintly, over a wide range."""
    random = np.random.default_rng(0)
    rates = np.tile(random.lognormal(-1, 1.2, GENES), (TYPES, 1))
    for kind in range(TYPES):
        markers = slice(40 * kind, 40 * kind + 40)
        rates[:, markers] = random.lognormal(-5, 1.5, 40)
        rates[kind, markers] = 4
    return rates


RATES = make_rates()


def draw(seed, kinds=range(4), genes=slice(None), each=60):
    random = np.random.default_rng(seed)
    kinds = np.tile(list(kinds), each)
    values = random.poisson(RATES[kinds] * random.lognormal(0, 0.15, GENES)).astype("f4")
    return study(values[:, genes], NAMES[genes], type=[f"t{kind}" for kind in kinds])


def padded(cells, genes):
    values = np.zeros(cells.shape, "f4")
    values[:, genes] = cells.X.toarray()[:, genes]
    return study(values, cells.var_names, type=cells.obs["type"].values)


def files(folder, **studies):
    return [save(cells, folder / f"{name}.h5ad") for name, cells in studies.items()]


def record(folder):
    return json.loads((folder / "run.json").read_text())


def nodes(folder):
    rows = read_table(folder / "tree.tsv")
    return {
        frozenset((r["batch"], r["label"]) for r in rows if r["node"] == row["node"])
        for row in rows
    }


def one_node_a_type(**kinds):
    every = {kind for own in kinds.values() for kind in own}
    return {frozenset((name, f"t{k}") for name, own in kinds.items() if k in own) for k in every}


def annotate(folder, model, cells, *options):
    out = folder / "labels"
    path = save(cells, folder / "query.h5ad")
    cellarbor("annotate", path, "--model", model, "-o", out, "--force", *options)
    return anndata.read_h5ad(out / "cells.h5ad")


def accuracy(folder, model, cells):
    found = annotate(folder, model, cells).obs["best_label"].astype(str).values
    return (found == cells.obs["type"].astype(str).values).mean()


def embedding(folder):
    return anndata.read_h5ad(folder / "cells.h5ad").obsm["X_cellarbor"]


@pytest.fixture(scope="module")
def atlases(tmp_path_factory):
    """Of two whole studies, and of those and a larger panel that has a type of its own."""
    folder = tmp_path_factory.mktemp("atlases")
    paths = files(folder, a=draw(1), b=draw(2), panel=draw(3, range(5), PANEL, each=80))
    cellarbor("atlas", *paths[:2], *KEY, "-o", folder / "two")
    cellarbor("atlas", *paths, *KEY, "-o", folder / "three")
    return folder


@pytest.fixture(scope="module")
def model(atlases):
    return atlases / "two" / "model.h5"


def test_a_panel_finds_its_place_and_moves_nobody(atlases):
    assert nodes(atlases / "three") == one_node_a_type(a=range(4), b=range(4), panel=range(5))
    whole, both = embedding(atlases / "two"), embedding(atlases / "three")
    np.testing.assert_allclose(both[:480], whole, atol=1e-4)
    centres = np.array([whole[kind::4].mean(0) for kind in range(4)])
    distances = np.linalg.norm(both[480:, None] - centres, axis=2)
    kinds = np.arange(400) % 5
    assert (distances.argmin(1) == kinds)[kinds < 4].mean() > 0.98
    own = np.linalg.norm(both[480:][kinds == 4].mean(0) - centres, axis=1).min()
    assert own > 3 * max(
        np.linalg.norm(both[480:][kinds == k].mean(0) - centres[k]) for k in range(4)
    )


def test_markers_come_from_the_studies_that_measured_them(atlases):
    rows = read_table(atlases / "three" / "markers.tsv")
    assert {row["name"] for row in rows} == {f"t{kind}" for kind in range(5)}
    for row in rows:
        gene, kind = int(row["gene"][4:]), int(row["name"][1:])
        assert int(row["studies"]) == (1 if kind == 4 else 2 + (gene in PANEL))
        assert gene // 40 == kind or kind == 4
    assert any(int(row["gene"][4:]) not in PANEL for row in rows)


def test_the_model_labels_whole_cells_and_panels(atlases, tmp_path):
    model = atlases / "three" / "model.h5"
    assert accuracy(tmp_path, model, draw(4)) == 1
    assert accuracy(tmp_path, model, draw(5, range(5), PANEL)) > 0.97
    assert accuracy(tmp_path, model, draw(6, range(5))) > 0.9
    doubted = [row["doubted"] for row in read_table(atlases / "three" / "labels.tsv")]
    assert doubted[:480].count("no") >= 476
    assert set(doubted[480:]) == {""}


def test_a_panel_of_known_types_leaves_their_profiles_and_genes_alone(tmp_path):
    paths = files(tmp_path, whole=draw(1), panel=draw(2, genes=PANEL))
    for count in (1, 2):
        cellarbor("train", *paths[:count], *KEY, "-o", tmp_path / f"{count}.h5")
    with h5py.File(tmp_path / "1.h5") as one, h5py.File(tmp_path / "2.h5") as other:
        for name in ("screened", "gene_shares", "profiles/means", "discriminant/means"):
            np.testing.assert_allclose(one[name], other[name], rtol=1e-5, atol=1e-7)


def test_ranks_change_nothing(atlases, tmp_path):
    paths = [atlases / f"{name}.h5ad" for name in ("panel", "b", "a")]
    cellarbor("atlas", *paths, *KEY, "-o", tmp_path / "out", "--threads", 1, ranks=3)
    assert nodes(tmp_path / "out") == nodes(atlases / "three")
    np.testing.assert_allclose(
        embedding(tmp_path / "out")[:400], embedding(atlases / "three")[480:], atol=1e-3
    )
    with (
        h5py.File(tmp_path / "out/model.h5") as one,
        h5py.File(atlases / "three/model.h5") as other,
    ):
        np.testing.assert_allclose(
            one["discriminant/means"], other["discriminant/means"], atol=1e-6
        )


def test_grafts_drop_no_gene_and_remember_who_measured_it(atlases, tmp_path):
    cellarbor("graft", atlases / "panel.h5ad", "--atlas", atlases / "two", "-o", tmp_path / "one")
    late = draw(7)
    late.var_names = [*NAMES[:-100], *gene_names(100, "Other")]
    cellarbor(
        "graft", *files(tmp_path, c=late), "--atlas", tmp_path / "one", "-o", tmp_path / "two"
    )
    assert anndata.read_h5ad(tmp_path / "two" / "reference.h5ad").n_vars == GENES + 100
    measured = {row["batch"]: row["genes"] for row in record(tmp_path / "two")["measured_genes"]}
    assert measured == {"a": GENES, "b": GENES, "c": GENES, "panel": len(PANEL)}
    assert nodes(tmp_path / "two") == one_node_a_type(
        a=range(4), b=range(4), c=range(4), panel=range(5)
    )


def test_totals_stay_comparable(tmp_path):
    whole = draw(1)
    cells = read(*files(tmp_path, whole=whole, panel=whole[:, PANEL].copy()))
    linear = np.expm1(cells.obsm["values"][:, PANEL])
    np.testing.assert_allclose(cells.obsm["values"][:240], normalized(whole.X.toarray()), rtol=2e-5)
    np.testing.assert_allclose(linear[240:].sum(1), linear[:240].sum(1).mean(), rtol=0.01)


@pytest.mark.parametrize("method", ["discriminant", "swarm"])
def test_a_gene_that_one_study_measured_still_marks_a_type(tmp_path, method):
    """All that tells t0 from t1 is missing from the larger study."""
    paths = files(tmp_path, a=draw(1, range(2), each=40), b=draw(2, range(2), slice(80, None), 150))
    model = tmp_path / "model.h5"
    options = ("--members", 12) if method == "swarm" else ()
    cellarbor("train", *paths, *KEY, *options, "-o", model)
    assert accuracy(tmp_path, model, draw(3, range(2))) == 1
    with h5py.File(model) as file:
        shares = file["gene_shares"][:][np.argsort([int(name[4:]) for name in file["genes"]])]
    np.testing.assert_allclose(
        shares[:80].sum(), RATES[:2, :80].sum() / RATES[:2, 80:].sum(), rtol=0.1
    )


def test_a_few_whole_cells_do_not_silence_a_large_panel(tmp_path):
    """The types differ faintly, in the panel's genes alone."""
    random = np.random.default_rng(0)
    rates = np.full((2, GENES), 1.0)
    rates[1, PANEL] *= np.resize([1.25, 0.8], len(PANEL))

    def cells(count, genes=slice(None)):
        kinds = np.arange(count) % 2
        return study(random.poisson(rates[kinds][:, genes]).astype("f4"), NAMES[genes], type=kinds)

    paths = files(tmp_path, whole=cells(24), panel=cells(2000, PANEL))
    cellarbor("train", *paths, *KEY, "--no-adapt", "-o", tmp_path / "model.h5")
    assert accuracy(tmp_path, tmp_path / "model.h5", cells(1000)) > 0.82


def test_two_panels_without_a_common_gene_meet_through_a_whole_study(tmp_path):
    paths = files(tmp_path, a=draw(1), p=draw(2, genes=PANEL), q=draw(3, genes=PANEL + 1))
    cellarbor("harmonize", *paths, *KEY, "-o", tmp_path / "out")
    assert nodes(tmp_path / "out") == one_node_a_type(a=range(4), p=range(4), q=range(4))


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_study_with_too_few_genes_is_refused_by_name(atlases, tmp_path, options):
    paths = [
        atlases / "a.h5ad",
        atlases / "b.h5ad",
        *files(tmp_path, tiny=draw(3, genes=PANEL[:12])),
    ]
    message = cellarbor("atlas", *paths, *KEY, *options, "-o", tmp_path / "out", status=1).stderr
    assert "the study 'tiny' shares only 12 genes" in message
    assert "cells with counts" not in message


@pytest.mark.parametrize(("layout", "ranks"), [(sparse.csr_matrix, 0), (np.asarray, 2)])
def test_an_outer_join_is_its_separate_files(atlases, tmp_path, layout, ranks):
    parts = {name: anndata.read_h5ad(atlases / f"{name}.h5ad") for name in ("a", "b", "panel")}
    for cells in parts.values():
        cells.X = layout(cells.X.toarray())
    merged = anndata.concat(parts, join="outer", label="from", index_unique="-")
    assert layout is sparse.csr_matrix or np.isnan(merged.X).any()
    out = tmp_path / "out"
    options = (*KEY, "--batch-key", "from", "-o", out)
    done = cellarbor("harmonize", *files(tmp_path, all=merged), *options, ranks=ranks)
    seen = len(PANEL) if layout is np.asarray else (parts["panel"].X.sum(0) > 0).sum()
    assert (
        "NaN in every cell" if layout is np.asarray else f"'panel': measured only {seen}"
    ) in done.stderr
    assert [row["genes"] for row in record(out)["measured_genes"]] == [GENES, GENES, seen]
    assert nodes(out) == nodes(atlases / "three")


@pytest.mark.parametrize(("place", "ranks"), [(0, 0), (1, 2), (2, 0)])
def test_an_outer_join_without_its_column_of_studies_is_refused(model, tmp_path, place, ranks):
    parts = [draw(1), draw(2)]
    parts.insert(place, draw(3, genes=np.arange(GENES) % 3 > 0))
    paths = files(tmp_path, all=anndata.concat(parts, join="outer", label="from", index_unique="-"))
    for command in ("train", *KEY), ("annotate", "--model", model):
        done = cellarbor(*command, *paths, "-o", tmp_path / "out", status=1, ranks=ranks)
        run = re.search(r"number (\d+) to (\d+) have only zeros.*--batch-key", done.stderr)
        np.testing.assert_allclose(np.int_(run.groups()), [240 * place, 240 * place + 240], atol=8)
    cellarbor("train", *paths, *KEY, "--batch-key", "from", "-o", tmp_path / "out")


@pytest.mark.parametrize("kinds", [2, 5])
def test_a_file_that_is_sorted_by_type_is_no_outer_join(tmp_path, kinds):
    cells = draw(1, range(kinds))
    paths = files(tmp_path, all=cells[cells.obs["type"].argsort(kind="stable")].copy())
    cellarbor("train", *paths, *KEY, "-o", tmp_path / "m.h5")


@pytest.mark.parametrize("ranks", [0, 2])
def test_nan_in_some_cells_of_a_batch_is_refused(tmp_path, ranks):
    """Each of two ranks sees cells that agree."""
    values = draw(1, each=128).X.toarray()
    values[256:, 1] = np.nan
    paths = files(tmp_path, all=study(values, layout=np.asarray, type=["a", "b"] * 256))
    done = cellarbor("train", *paths, *KEY, "-o", tmp_path / "m.h5", status=1, ranks=ranks)
    assert "cell 257 has a value that is NaN" in done.stderr
    assert "--batch-key" in done.stderr
    found = read(*paths, obs=halves(tmp_path), batch_key="half").uns["run"]["measured_genes"]
    assert [row["genes"] for row in found] == [GENES, GENES - 1]


def halves(folder):
    (folder / "obs.csv").write_text(
        "cell,half\n" + "".join(f"c{at},h{at // 256}\n" for at in range(512))
    )
    return folder / "obs.csv"


@pytest.mark.parametrize("option", [("--batch-key", "donor"), ("--where", "assay=whole")])
def test_a_panel_without_a_batch_of_its_own_narrows_nobody(tmp_path, option):
    parts = {"a": draw(1), "b": draw(2), "panel": draw(3, genes=PANEL)}
    for name, cells in parts.items():
        cells.obs["donor"] = np.arange(240) // 120
        cells.obs["assay"] = "panel" if name == "panel" else "whole"
    out = tmp_path / "out"
    cellarbor("atlas", *files(tmp_path, **parts), *KEY, *option, "-o", out)
    assert record(out)["shared_genes"] == GENES
    assert {len(node) for node in nodes(out)} == {2}
    assert any(int(row["gene"][4:]) not in PANEL for row in read_table(out / "markers.tsv"))
    found = embedding(out)
    centres = np.array([found[kind:480:4].mean(0) for kind in range(4)])
    carried = np.array([found[480 + kind :: 4].mean(0) for kind in range(4)])
    assert np.linalg.norm(carried - centres, axis=1).max() < 0.2 * np.linalg.norm(centres[0])


def test_many_panels_cost_one_integration_each(tmp_path):
    random = np.random.default_rng(0)
    panels = {
        f"p{at}": draw(at, genes=np.sort(random.choice(GENES, 300, False)), each=10)
        for at in range(20)
    }
    cellarbor("integrate", *files(tmp_path, whole=draw(99), **panels), "-o", tmp_path / "out")
    overlaps = record(tmp_path / "out")["gene_overlaps"]
    assert len(overlaps) <= 1 + 20 + 8
    assert all(any({"whole", name} <= set(o["batches"]) for o in overlaps) for name in panels)


def test_a_graft_shows_that_an_atlas_was_padded(tmp_path):
    paths = files(
        tmp_path, a=padded(draw(1), PANEL), b=padded(draw(2), PANEL)[:, :-1].copy(), c=draw(3)
    )
    cellarbor("atlas", *paths[:2], *KEY, "-o", tmp_path / "one")
    cellarbor("graft", paths[2], "--atlas", tmp_path / "one", "-o", tmp_path / "two")
    assert {row["batch"] for row in record(tmp_path / "two")["padded_batches"]} == {"a", "b"}


def test_donors_of_a_padded_study_share_its_genes(tmp_path):
    """The last donor is too small to show it, and no donor has every marker."""
    donors = [
        draw(1),
        *(padded(draw(2 + k, [k]), PANEL) for k in range(4)),
        padded(draw(9, each=1), PANEL),
    ]
    merged = anndata.concat(donors, label="donor", index_unique="-")
    found = read(*files(tmp_path, all=merged), batch_key="donor").uns["run"]["measured_genes"]
    seen = (merged[240:].X.sum(0) > 0).sum()
    assert [row["genes"] for row in found] == [GENES] + [seen] * 5


@pytest.mark.parametrize("ranks", [0, 2])
def test_copies_of_a_cell_are_no_merged_study(tmp_path, ranks):
    """A rare type that was drawn with replacement, to balance the reference."""
    rare = draw(2, [0], each=1)[np.zeros(120, int)]
    cells = anndata.concat([draw(1, range(1, TYPES), each=120), rare])
    cells.obs_names = [f"cell{at}" for at in range(cells.n_obs)]
    cellarbor("train", *files(tmp_path, all=cells), *KEY, "-o", tmp_path / "model.h5", ranks=ranks)
    assert json.loads(cellarbor("inspect", tmp_path / "model.h5", "--json").stdout)["cells"] == 600


def test_sorted_populations_measured_the_genes_that_are_off(tmp_path):
    parts = {f"t{kind}": draw(kind, [kind], each=100) for kind in range(TYPES)}
    assert all((cells.X[:, :200].sum(0) == 0).sum() > 40 for cells in parts.values())
    found = read(*files(tmp_path, **parts)).uns["run"]["measured_genes"]
    assert [row["genes"] for row in found] == [GENES] * TYPES


def test_each_batch_of_a_query_is_labelled_on_its_own_genes(model, tmp_path):
    cells, genes = draw(4), PANEL[(draw(4).X[:, PANEL].sum(0) > 0).A1]
    apart = [annotate(tmp_path, model, part) for part in (cells, cells[:, genes].copy())]
    merged = anndata.concat([cells, padded(cells, genes)], label="from", index_unique="-")
    found = annotate(tmp_path, model, merged, "--batch-key", "from")
    expected = np.vstack([part.obsm["probabilities"] for part in apart])
    np.testing.assert_allclose(found.obsm["probabilities"], expected, atol=1e-3)
    np.testing.assert_allclose(found.obs["novelty"][240:], apart[1].obs["novelty"], rtol=0.05)


def test_a_padded_reference_is_its_panel(tmp_path):
    found = []
    for name, cells in {"cut": draw(1, genes=PANEL), "padded": padded(draw(1), PANEL)}.items():
        cellarbor("train", save(cells, tmp_path / "a.h5ad"), *KEY, "-o", tmp_path / f"{name}.h5")
        found.append(annotate(tmp_path, tmp_path / f"{name}.h5", draw(2)).obs["novelty"])
    np.testing.assert_allclose(found[1], found[0], rtol=0.01)


@pytest.mark.parametrize("pattern", ["RPL{}A", "mt-Nd{}"])
def test_zeroed_ribosomal_or_mitochondrial_genes_are_unmeasured(tmp_path, pattern):
    """They are too few for the general test, and the genes that are off stay measured."""
    names = [*NAMES[:-10], *map(pattern.format, range(10))]
    whole, trimmed = draw(1), padded(draw(2, [0]), slice(GENES - 10))
    whole.var_names = trimmed.var_names = names
    found = read(*files(tmp_path, whole=whole, trimmed=trimmed)).uns["run"]["measured_genes"]
    assert [row["genes"] for row in found] == [GENES, GENES - 10]


def test_filtered_genes_without_raw_are_unmeasured(model, tmp_path):
    cells, kept = draw(4), np.arange(GENES) >= 30
    portal = padded(cells, kept)
    portal.var["feature_is_filtered"] = ~kept
    expected = annotate(tmp_path, model, cells[:, kept].copy()).obs["novelty"]
    np.testing.assert_allclose(
        annotate(tmp_path, model, portal).obs["novelty"], expected, rtol=1e-3
    )


@pytest.mark.parametrize("prefix", ["GRCh38_", "mm10___", "GRCh38-2020-A_", "hg19-", "human_"])
def test_a_genomes_prefix_hides_no_gene(tmp_path, prefix):
    cells = draw(1, each=2)
    cells.var_names = prefix + cells.var_names
    found = read(*files(tmp_path, a=cells, b=draw(2, each=3)))
    assert list(found.uns["values_columns"]) == list(NAMES)


def test_names_that_only_look_prefixed_stay_whole(tmp_path):
    def columns(names):
        cells = study(np.ones((3, len(names)), "f4"), names)
        return list(read(save(cells, tmp_path / "a.h5ad")).uns["values_columns"])

    for names in (["g1_1", "g1_2"], ["HLA-A", "HLA-B"], ["RP11-A", "CD4", "NKX2-B"]):
        assert columns(names) == names
    assert columns(["hg38_C3", "hg38_CD4", "mm10_C3", "mm10_Cd4"]) == [
        "C3",
        "CD4",
        "mm10_C3",
        "Cd4",
    ]


def test_names_are_paired_by_case_only_when_asked(model, tmp_path):
    cells = draw(4)
    expected = annotate(tmp_path, model, cells).obsm["probabilities"]
    cells.var_names = cells.var_names.str.upper()
    (path,) = files(tmp_path, upper=cells)
    refusal = cellarbor("annotate", path, "--model", model, "-o", tmp_path / "out", status=1)
    assert "--gene-map case" in refusal.stderr
    found = annotate(tmp_path, model, cells, "--gene-map", "case").obsm["probabilities"]
    np.testing.assert_array_equal(found, expected)


def test_genes_that_differ_only_in_case_stay_two(tmp_path):
    one = study(np.float32([[1, 2, 4, 8]] * 3), ["Dl", "dl", "Act", "Wg"])
    other = study(np.float32([[2, 1, 4, 8]] * 2), ["dl", "Dl", "ACT", "WG"])
    found = read(*files(tmp_path, one=one, other=other), gene_map="case")
    assert list(found.uns["values_columns"]) == ["Dl", "dl", "Act", "Wg"]
    np.testing.assert_allclose(found.obsm["values"], normalized([[1, 2, 4, 8]] * 5), rtol=1e-5)
