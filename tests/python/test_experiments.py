"""The papers' experiments. Each runs on a small stand-in with the layout of its real files."""

import gzip
import json

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from harness import cellarbor, read_table
from validation.__main__ import main
from validation.checks import downloads, experiments

QUICK = "--options=--threads 1 --scvi-epochs 1"
STUDIES = ["Banovich_Kropski_2020", "Misharin_2021", "Nawijn_2021", "Teichmann_Meyer_2019", "Other"]
LEVELS = [f"original_ann_level_{level}" for level in range(1, 6)]


@pytest.fixture
def run(tmp_path):
    """Return the table of runs, by data set and variant."""

    def call(*words):
        table = tmp_path / "runs.tsv"
        main([str(word) for word in ("experiments", *words, "--data", tmp_path, "-o", table)])
        return pd.read_csv(table, sep="\t", index_col=["data", "variant"])

    return call


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """The cells, and each annotation's nodes from the top down."""
    folder = tmp_path_factory.mktemp("simulated") / "mixed"
    cellarbor("simulate", "mixed", "--batches", 5, "--cells", 300, "--genes", 400, "-o", folder)
    rows = read_table(folder / "truth.tsv")
    parents = {row["node"]: row["parent"] for row in rows}

    def path(node):
        return [] if node == "root" else [*path(parents[node]), node]

    places = {(row["batch"], row["label"]): path(row["node"]) for row in rows}
    return anndata.read_h5ad(folder / "cells.h5ad"), places


def test_lung(simulated, tmp_path, run):
    cells, places = simulated
    tops = sorted({path[0] for path in places.values()})
    lineages = [["Immune", "Lymphoid"], ["Endothelial"], ["Epithelial"]]
    paths = [places[key] for key in zip(cells.obs["batch"], cells.obs["label"])]
    paths = [lineages[tops.index(path[0]) % 3] + path for path in paths]
    filled = [[*path, f"{len(path)}_{path[-1]}", "None", None][:5] for path in paths]
    obs = pd.DataFrame(filled, cells.obs_names, LEVELS).astype("category")
    obs["study"] = cells.obs["batch"].cat.rename_categories(STUDIES)
    obs["original_ann_nonharmonized"] = cells.obs["label"]
    lung = anndata.AnnData(cells.X.astype("float32").log1p(), obs, cells.var)
    lung.raw = cells
    lung.write_h5ad(tmp_path / "lung.h5ad")
    found = run("lung", QUICK)
    assert len(found) == 8
    # The other two lineages have one label in each study, which cannot be told from its batch.
    assert found.xs("default", level="variant")["ah_f1"][["lymphoid", "lung"]].min() > 0.8


def test_levels_give_the_true_tree(tmp_path):
    places = {"T": "L T", "CD4": "L T CD4", "T4": "L T CD4", "L": "L", "Treg": "L T x Treg"}
    places |= {"Mono": "M Mono", "odd": "", "strange": ""}
    names = [*places, "T", "T", "dropped"]
    paths = [places[name].split() for name in places] + [["L", "T"], ["M"], ["M"]]
    obs = pd.DataFrame([[*path, *[None] * 5][:5] for path in paths], columns=LEVELS, dtype=str)
    obs = obs.assign(study="a", name=names).rename(index=str).fillna("Unknown")
    anndata.AnnData(obs=obs).write_h5ad(tmp_path / "in.h5ad")
    options = {"batch-key": "study", "label-key": "name"}
    (tmp_path / "run.json").write_text(json.dumps({"inputs": ["in.h5ad"], "options": options}))
    (tmp_path / "labels.tsv").write_text("cell\tnode\n" + "c\tn\n" * 10 + "c\t\n")
    downloads.write_truth(tmp_path, tmp_path, LEVELS, tmp_path / "truth.tsv")
    lines = ["root", "----a-L", "--------a-T", "------------a-CD4&a-T4", "------------a-Treg"]
    lines += ["----a-Mono", "----a-odd", "----a-strange"]
    (tmp_path / "wanted.txt").write_text("\n".join(lines))
    said = cellarbor("score", tmp_path / "truth.tsv", tmp_path / "wanted.txt", "--json").stdout
    assert json.loads(said) == {"ah_f1": 1, "teds": 1, "pcbs": 1}


def test_heart(simulated, tmp_path, run):
    cells, places = simulated
    ids = {path[-1]: f"CL:{number:07}" for number, path in enumerate(places.values(), 1)}
    terms = {path[-1]: [ids[node] for node in path[-2:-1]] for path in places.values()}
    stanzas = [
        f"[Term]\nid: {ids[node]}\nname: {node} cell\n" + "".join(f"is_a: {at}\n" for at in above)
        for node, above in terms.items()
    ]
    (tmp_path / "cl.obo").write_text("format-version: 1.2\n\n" + "\n".join(stanzas))
    obs = cells.obs.rename(columns={"batch": "study_id", "label": "original_name"})
    keys = zip(obs["study_id"], obs["original_name"])
    obs["cl_name"] = [f"{places[key][-1]} cell" for key in keys]
    anndata.AnnData(cells.X, obs, cells.var).write_h5ad(tmp_path / "heart.h5ad")
    assert run("heart", QUICK).loc[("heart", "default"), "ah_f1"] > 0.8


def test_cross_platform(tmp_path, run, capsys):
    sizes = ["--batches", len(downloads.DING), "--cells", 120, "--genes", 200]
    cellarbor("simulate", "coarse", *sizes, "-o", tmp_path / "made")
    cells = anndata.read_h5ad(tmp_path / "made/cells.h5ad")
    methods = cells.obs["batch"].cat.rename_categories([own for own, _ in downloads.DING.values()])
    meta = pd.DataFrame({"CellType": cells.obs["type"].astype(str), "Method": methods.astype(str)})
    meta.iloc[::9, 0] = "Unassigned"
    (source := tmp_path / "ding").mkdir()
    kinds = pd.DataFrame("group", ["TYPE"], meta.columns)
    pd.concat([kinds, meta[5:][::-1]]).to_csv(source / "meta.txt", sep="\t", index_label="NAME")
    for kind, part in {"read": cells, "umi": cells[methods != "Smart-seq2"]}.items():
        with gzip.open(source / f"counts.{kind}.txt.gz", "wb", 1) as file:
            scipy.io.mmwrite(file, part.X.T.astype(np.int32))
        np.savetxt(source / f"cells.{kind}.new.txt", part.obs_names, "%s")
        np.savetxt(source / f"genes.{kind}.txt", "ENSG1_" + part.var_names, "%s")
    cells.obs["cell_type"] = cells.obs["type"]
    cells[:200].copy().write_h5ad(tmp_path / "baron.h5ad")
    cells[200:300].copy().write_h5ad(tmp_path / "xin.h5ad")
    found = run("cross-platform", "--options=--threads 1 --members 8 --epochs 1")
    assert len(found) == 2 * 15
    assert found["accuracy"].min() > 0.4
    assert capsys.readouterr().err.count("skipped") == 5


@pytest.mark.parametrize("name", ["scenarios", "batch-order", "batch-mixing", "misalignment"])
def test_simulated(name, run, capsys):
    config = experiments.load(name)
    last = list(config.data)[-1]
    found = run(name, "--only", last, "--seeds", 1, "--cells", 100, QUICK)
    assert list(found.index) == [(last, variant) for variant in config.variants]
    variant, mean = next(iter(config.variants)), found["ah_f1"].iloc[0]
    assert f"| {last} | {variant} | {mean:.3f} |" in " ".join(capsys.readouterr().out.split())


def test_ablations(run):
    found = run("ablations", "--cells", 120, "--options=--threads 1 --members 4 --epochs 1")
    assert len(found) == len(experiments.load("ablations").variants)
    assert found["accuracy"].nunique() > 3


def test_nothing_downloaded(run):
    with pytest.raises(SystemExit, match="what to download"):
        run("batch-order", "--on", "lung")
