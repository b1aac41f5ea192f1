"""Training on a tree, and labels at the depth that the model is sure of."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from scipy import sparse
from studies import save, study

GENES = 300
FINE = np.array(["CD4", "CD8", "naive B", "memory B", "NK"])
COARSE = np.array(["T", "T", "B", "B", "NK"])
TREE = """node\tparent\tbatch\tlabel\tname
t\troot\tcoarse\tT\tT cell
t4\tt\tfine\tCD4\tCD4
t8\tt\tfine\tCD8\tCD8
b\troot\tcoarse\tB\tB
bn\tb\tfine\tnaive B\tnaive B
bm\tb\tfine\tmemory B\tmemory B
nk\troot\tfine\tNK\tNK
nk\troot\tcoarse\tNK\tNK
"""


def write_study(path, cells, seed, names, kinds=range(5)):
    """The two kinds of B cell differ only in name."""
    random = np.random.default_rng(0)
    lineages = random.gamma(0.7, 1.5, GENES) * random.lognormal(0, 0.6, (3, GENES))
    rates = (lineages[[0, 0, 1, 2]] * random.lognormal(0, 0.4, (4, GENES)))[[0, 1, 2, 2, 3]]
    random = np.random.default_rng(seed)
    drawn = random.choice(kinds, cells)
    anndata.AnnData(
        sparse.csr_matrix(random.poisson(rates[drawn]).astype(np.float32)),
        obs=pd.DataFrame(
            {"label": pd.Categorical(names[drawn])}, index=[f"c{at}" for at in range(cells)]
        ),
        var=pd.DataFrame(index=[f"gene{at}" for at in range(GENES)]),
    ).write_h5ad(path)
    return drawn


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    write_study(folder / "fine.h5ad", 500, 1, FINE)
    write_study(folder / "coarse.h5ad", 600, 2, COARSE)
    return folder


def train(folder, tree, **how):
    (folder / "tree.tsv").write_text(tree)
    files = (folder / "fine.h5ad", folder / "coarse.h5ad", "--tree", folder / "tree.tsv")
    return cellarbor(
        "train", *files, "--label-key", "label", "-o", folder / "m.h5", "--force", **how
    )


def annotate(folder, *options, **how):
    query = (folder / "query.h5ad", "--model", folder / "m.h5")
    cellarbor("annotate", *query, "-o", folder / "out", "--force", *options, **how)
    return pd.DataFrame(read_table(folder / "out" / "labels.tsv"))


@pytest.mark.parametrize("ranks", [0, 3])
def test_labels_stop_where_the_model_is_unsure(folder, ranks):
    train(folder, TREE, ranks=ranks)
    with h5py.File(folder / "m.h5") as file:
        assert sorted(file["labels"].asstr()) == sorted(FINE)
        assert file["label_cells"][()].sum() == 1100
    kinds = write_study(folder / "query.h5ad", 400, 3, FINE)
    found = annotate(folder, "--sure", 0.95, ranks=ranks)
    is_b = COARSE[kinds] == "B"
    assert np.mean(found["label"][~is_b] == FINE[kinds][~is_b]) > 0.95
    assert np.mean(found["label"][is_b] == "B") > 0.6
    assert set(found["best_label"][is_b]) <= {"naive B", "memory B"}
    columns = found[["label", "node", "level1", "level2"]].itertuples(index=False)
    assert {("CD8", "t8", "T cell", "CD8"), ("B", "b", "B", "B"), ("NK", "nk", "NK", "NK")} <= {
        tuple(row) for row in columns
    }


def test_a_label_beside_finer_ones_of_its_batch_is_a_type(tmp_path):
    write_study(tmp_path / "fine.h5ad", 300, 5, np.array(["CD4", "T", "naive B", "memory B", "NK"]))
    write_study(tmp_path / "coarse.h5ad", 300, 6, COARSE)
    train(tmp_path, TREE.replace("t8\tt\tfine\tCD8\tCD8", "t\troot\tfine\tT\tT cell"))
    kinds = write_study(tmp_path / "query.h5ad", 200, 7, FINE)
    found = annotate(tmp_path)
    for column in "label", "best_label":
        assert np.mean(found[column][kinds == 0] == "CD4") > 0.9
        assert np.mean(found[column][kinds == 1] == "T cell") > 0.9
    assert found["confidence"][kinds == 1].astype(float).median() > 0.9
    counts = read_table(tmp_path / "out/counts.tsv")
    best = {row["label"]: int(row["best_cells"]) for row in counts if row["level"] == "2"}
    assert best["T cell"] == (found["best_label"] == "T cell").sum()


def test_a_label_that_the_tree_lacks_is_refused(folder):
    said = train(folder, TREE.replace("fine\tCD8", "other\tCD8"), status=1).stderr
    assert "tree.tsv: label 'CD8' of batch 'fine' is not in the tree" in said


def test_a_row_without_a_batch_stands_for_every_batch(folder):
    train(folder, TREE.replace("nk\troot\tfine\tNK\tNK\n", "").replace("coarse\tNK", "\tNK"))
    with h5py.File(folder / "m.h5") as file:
        assert file["label_cells"][()].sum() == 1100


def test_a_label_called_unknown_stays_apart(folder):
    train(folder, TREE.replace("CD4\tCD4", "CD4\tunknown"))
    kinds = write_study(folder / "query.h5ad", 100, 4, FINE)
    query = anndata.read_h5ad(folder / "query.h5ad")
    query.X = sparse.csr_matrix(query.X.toarray() * (np.arange(100) != 0)[:, None])
    query.write_h5ad(folder / "query.h5ad")
    labels = annotate(folder)["label"]
    assert labels[0] == "unknown (new)"
    assert np.mean(labels[kinds == 0] == "unknown") > 0.9


def test_noise_alone_makes_no_cell_new(tmp_path):
    """Many types on few, shallow genes: a cell lies far from its own type's mean."""
    random = np.random.default_rng(0)
    folds = random.normal(0, 1, (80, 24)) @ random.normal(0, 0.04, (24, 200)) * 3

    def draw(kinds, shift=0):
        counts = random.poisson(np.exp(folds[kinds] + shift)).astype(np.float32)
        return study(counts, fine=[f"t{k}" for k in kinds], coarse=[f"l{k % 8}" for k in kinds])

    reference = save(draw(np.arange(2400) % 80), tmp_path / "reference.h5ad")
    cellarbor("train", reference, "--label-key", "coarse,fine", "-o", tmp_path / "m.h5")
    for kinds, options in (np.arange(40), ()), ([7] * 200, ()), (np.arange(80), ["--no-adapt"]):
        query = draw(kinds)
        save(query, tmp_path / "query.h5ad")
        assert np.mean(annotate(tmp_path, *options)["label"] == query.obs["fine"].values) > 0.8
    save(draw(np.arange(200) % 40, random.normal(0, 2, 200)), tmp_path / "query.h5ad")
    assert np.mean(annotate(tmp_path)["label"] == "unknown") > 0.9
