"""What the papers' data need between their download and a run."""

import re
from itertools import takewhile
from pathlib import Path

import anndata
import h5py
import pandas
import scipy.io

from validation.program import read_json
from validation.trees import write_tree

# For each file that is cut from Ding 2020: its Method there, and the matrix that holds it.
DING = {
    "ding-10x-v2.h5ad": ("10x Chromium (v2)", "umi"),
    "ding-10x-v3.h5ad": ("10x Chromium (v3)", "umi"),
    "ding-cel-seq2.h5ad": ("CEL-Seq2", "umi"),
    "ding-drop-seq.h5ad": ("Drop-seq", "umi"),
    "ding-indrops.h5ad": ("inDrops", "umi"),
    "ding-seq-well.h5ad": ("Seq-Well", "umi"),
    "ding-smart-seq2.h5ad": ("Smart-seq2", "read"),
}

# Below a label's last level stands one of these, or that level's name after its number.
NO_LEVEL = re.compile(r"(nan|None|Unknown|\d_.*)?")


def split_ding(folder: Path, kind: str) -> None:
    source = folder / "ding"
    meta = pandas.read_csv(source / "meta.txt", sep="\t", index_col="NAME", dtype=str)
    cells = meta.reindex((source / f"cells.{kind}.new.txt").read_text().splitlines())
    genes = pandas.DataFrame(index=(source / f"genes.{kind}.txt").read_text().splitlines())
    counts = scipy.io.mmread(source / f"counts.{kind}.txt.gz").T.tocsr().astype("float32")
    for name, (method, matrix) in DING.items():
        chosen = (cells["Method"] == method).to_numpy()
        if matrix == kind and chosen.any() and not (folder / name).exists():
            obs = cells.loc[chosen, ["CellType"]].rename(columns={"CellType": "cell_type"})
            partial = folder / f".{name}"
            anndata.AnnData(counts[chosen], obs, genes).write_h5ad(partial)
            partial.rename(folder / name)


def provide(folder: Path, name: str) -> bool:
    """Whether the file is there, once it has been made if it can be."""
    if name in DING and not (folder / name).exists() and (folder / "ding").is_dir():
        split_ding(folder, DING[name][1])
    return (folder / name).exists()


def write_truth(folder: Path, result: Path, levels: list[str], truth: Path) -> None:
    """Places each label of a result where most of its cells are, by these columns of the input."""
    record = read_json(result / "run.json")
    keys = [record["options"]["batch-key"], record["options"]["label-key"]]
    with h5py.File(folder / record["inputs"][0]) as file:
        obs = anndata.io.read_elem(file["obs"])[keys + levels].astype(str)
    fitted = pandas.read_csv(result / "labels.tsv", sep="\t", dtype=str)["node"].notna()
    places: dict[tuple[str, str], tuple[str, ...]] = {}
    for batch, label, *names in obs[fitted.to_numpy()].value_counts().index:
        path = takewhile(lambda name: not NO_LEVEL.fullmatch(name), names)
        places.setdefault((batch, label), tuple(path) or (f"{batch} {label}",))
    write_tree(places, truth)
