"""What values are taken for, how genes are matched, and normalization against scanpy."""

import numpy as np
import pytest
from studies import assert_values, counts, gene_names, normalized, read, save, scaled_to, study

FORMS = {
    "counts": ("counts", lambda x: x),
    "cpm": ("linear", lambda x: scaled_to(x, 1e6)),
    "shares": ("linear", lambda x: scaled_to(x, 1)),
    "size factors": ("linear", lambda x: x * np.linspace(0.05, 0.2, len(x), dtype="f4")[:, None]),
    "log1p": ("log1p", np.log1p),
    "log1p cp10k": ("log1p", lambda x: np.log1p(scaled_to(x, 1e4))),
    "log1p cpm": ("log1p", lambda x: np.log1p(scaled_to(x, 1e6))),
    "log1p median": ("log1p", lambda x: np.log1p(scaled_to(x, 93))),
    "log2": ("log2", lambda x: np.log2(1 + x)),
    "log2 cpm": ("log2", lambda x: np.log2(1 + scaled_to(x, 1e6))),
    "log10 cp10k": ("log10", lambda x: np.log10(1 + scaled_to(x, 1e4))),
}


def kinds(cells):
    return [group["kind"] for group in cells.uns["run"]["values"]]


@pytest.mark.parametrize("kept", [200, 30], ids=["whole", "cut"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(tmp_path, form, kept):
    values, (kind, transform) = counts(300, 200), FORMS[form]
    values[7] = 0
    cells = read(save(study(transform(values)[:, :kept]), tmp_path / "a.h5ad"))
    assert kinds(cells) == [kind]
    assert_values(cells, normalized(values[:, :kept]))
    has_one = (values[:, :kept] == 1).any(1)
    back = np.expm1(cells.obsm["values"][has_one]) / cells.obs["one_count"].values[has_one, None]
    np.testing.assert_allclose(back, values[has_one, :kept], rtol=1e-4)
    assert cells.uns["run"]["empty_cells"] == (values[:, :kept].sum(1) == 0).sum()


@pytest.mark.parametrize(
    ("transform", "kept", "kind"),
    [
        (lambda x: x, 30, "linear"),
        (lambda x: x / 1e6, 200, "linear"),
        (np.log1p, 200, "log1p"),
        (np.log1p, 30, "log1p"),
        (lambda x: np.log2(1 + x), 200, "log2"),
        (lambda x: np.log2(1 + x), 150, "log2"),
    ],
)
def test_tpm_which_has_no_counts_in_it(tmp_path, transform, kept, kind):
    lengths = np.random.default_rng(0).uniform(1, 5, 200).astype("f4")
    tpm = scaled_to(counts(300, 200) / lengths, 1e6)
    cells = read(save(study(transform(tpm)[:, :kept]), tmp_path / "a.h5ad"))
    assert kinds(cells) == [kind]
    assert_values(cells, normalized(tpm[:, :kept]))


def test_corrected_counts_are_not_logarithms(tmp_path):
    values = counts().clip(0, 20)
    values[:, :8] *= np.random.default_rng(0).uniform(0.5, 1, (300, 8))
    assert_values(read(save(study(values), tmp_path / "a.h5ad")), normalized(values))


@pytest.mark.parametrize("ranks", [0, 3])
def test_each_batch_is_judged_on_its_own(tmp_path, ranks):
    values = counts(1100)
    batch = np.array(list(FORMS) * 100)
    mixed = values.copy()
    for form, (_, transform) in FORMS.items():
        mixed[batch == form] = transform(values[batch == form])
    cells = read(save(study(mixed, b=batch), tmp_path / "a.h5ad"), batch_key="b", ranks=ranks)
    assert kinds(cells) == [kind for kind, _ in FORMS.values()]
    assert_values(cells, normalized(values))


@pytest.mark.parametrize("longest", [1, 5], ids=["cp10k", "by length"])
def test_batches_of_one_cell(tmp_path, longest):
    values = counts(900) / np.random.default_rng(0).uniform(1, longest, 80).astype("f4")
    path = save(study(np.log2(1 + scaled_to(values, 1e4)), b=range(900)), tmp_path / "a.h5ad")
    assert_values(read(path, batch_key="b"), normalized(values))


def test_counts_merged_with_logarithms(tmp_path, capfd):
    values = counts()
    mixed = np.vstack([values[:100], scaled_to(values[100:200], 1e6), normalized(values[200:])])
    assert_values(read(save(study(mixed), tmp_path / "a.h5ad")), normalized(values))
    assert "200 cells are not logarithms" in capfd.readouterr().err


def test_a_late_negative_value_is_refused(tmp_path):
    values = counts(900)
    values[-1, 3] = -1
    with pytest.raises(RuntimeError, match=r"a\.h5ad: 'X' has negative values"):
        read(save(study(values), tmp_path / "a.h5ad"), ranks=3)


@pytest.mark.parametrize("total_genes", ["shared", "all"])
def test_a_join_keeps_every_gene(tmp_path, total_genes):
    one, two, names = counts(300, 80), counts(200, 80, seed=1), np.array(gene_names(80))
    order = np.random.default_rng(0).permutation(np.arange(20, 80))
    cells = read(
        save(study(normalized(two[:, order]), names[order]), tmp_path / "two.h5ad"),
        save(study(one[:, :60]), tmp_path / "one.h5ad"),
        total_genes=total_genes,
    )
    columns = list(cells.uns["values_columns"])
    assert sorted(columns) == sorted(names)
    two[:, :20] = one[:, 60:] = 0
    both = np.vstack([two, one])
    totals = both[:, 20:60] if total_genes == "shared" else both
    expected = np.log1p(1e4 * both / totals.sum(1, keepdims=True))
    assert_values(cells, expected[:, [int(name[1:]) for name in columns]])


@pytest.mark.parametrize("form", ["counts", "log1p cp10k"])
@pytest.mark.parametrize("total_genes", ["shared", "all"])
def test_repeated_genes_are_summed_as_counts(tmp_path, form, total_genes):
    values, gene = counts(300, 60), np.r_[np.arange(40), np.arange(10) % 4, 40 + np.arange(10)]
    path = save(study(FORMS[form][1](values), [f"G{at}" for at in gene]), tmp_path / "a.h5ad")
    summed = values @ np.eye(50)[gene]
    assert_values(read(path, total_genes=total_genes), normalized(summed))


def test_other_features_are_dropped(tmp_path):
    values = counts()
    cells = study(values)
    cells.var["feature_types"] = ["Antibody Capture", *["Gene Expression"] * 3] * 20
    found = read(save(cells, tmp_path / "a.h5ad"), total_genes="all")
    assert_values(found, normalized(values[:, np.arange(80) % 4 > 0]))
    cells = study(values)
    cells.var["feature_type"] = ["protein_coding", "lncRNA"] * 40
    assert_values(read(save(cells, tmp_path / "b.h5ad")), normalized(values))


IDS = [f"ENSG{gene:011}" for gene in range(80)]
VERSIONED = [f"{name}.{at % 13}" for at, name in enumerate(IDS)]


@pytest.mark.parametrize(
    ("one", "two", "columns"),
    [
        ((gene_names(80), None), (VERSIONED, gene_names(80)), [None, "other"]),
        ((IDS, gene_names(80)), (gene_names(80), None), ["other", None]),
        ((IDS, None), (VERSIONED, gene_names(80)), [None, None]),
        ((gene_names(80), IDS), (gene_names(80, "H"), VERSIONED), ["other", "other"]),
        ((gene_names(80, ""), IDS), (gene_names(80, ""), IDS), ["other", "other"]),
    ],
)
def test_the_gene_column_that_overlaps_best(tmp_path, one, two, columns):
    values, paths = counts(50), []
    for rows, (index, other) in [(values[:30], one), (values[30:], two)]:
        cells = study(rows, index)
        cells.var["genome"] = "GRCh38"
        if other:
            cells.var["other"] = other
        paths.append(save(cells, tmp_path / f"{len(rows)}.h5ad"))
    found = read(*paths)
    assert [file["gene_column"] for file in found.uns["run"]["files"]] == columns
    assert_values(found, normalized(values))


def test_no_shared_genes(tmp_path):
    paths = []
    for genes in (gene_names(80), IDS):
        cells = study(counts(30 - len(paths)), genes)
        cells.var["genome"] = "GRCh38"
        paths.append(save(cells, tmp_path / f"{len(paths)}.h5ad"))
    with pytest.raises(RuntimeError, match=r"1\.h5ad: .*no genes shared with .*0\.h5ad.*ENSG.*G0"):
        read(*paths)
    with pytest.raises(RuntimeError, match=r"no genes shared with the model.*'G0'.*'CD4'"):
        read(paths[0], genes="CD4,CD8A")


@pytest.mark.parametrize("total_genes", ["shared", "all"])
def test_match_with_a_model(tmp_path, total_genes):
    narrow, wide, model = counts(100, 20), counts(300, 80, seed=1), np.arange(39, 9, -1)
    cells = study(normalized(wide), VERSIONED)
    cells.var["symbol"] = gene_names(80)
    paths = save(study(narrow), tmp_path / "narrow.h5ad"), save(cells, tmp_path / "wide.h5ad")
    found = read(*paths, genes=",".join(f"G{gene}" for gene in model), total_genes=total_genes)
    assert found.uns["run"]["measured"] == [*(model < 20), *[True] * 30]
    padded = np.pad(narrow, [(0, 0), (0, 60)])
    if total_genes == "all":
        assert_values(found, normalized(np.vstack([padded, wide]))[:, model])
    else:
        parts = [scaled_to(padded[:, model], 1e4 / 3), scaled_to(wide[:, model], 1e4)]
        assert_values(found, np.log1p(np.vstack(parts)))
