"""Models and atlases of every format version, which tests/formats/store made, still work."""

import json
import tarfile

import h5py
import pytest
from harness import ROOT, cellarbor, read_table

ARCHIVES = sorted((ROOT / "tests" / "formats").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


@pytest.mark.parametrize(("model", "table"), [("swarm.h5", "swarm"), ("atlas/model.h5", "atlas")])
def test_a_stored_model_labels_as_it_did(stored, model, table):
    options = ("--model", stored / model, "--no-adapt", "-o", stored / "out")
    cellarbor("annotate", stored / "data" / "query.h5ad", *options)
    found, then = read_table(stored / "out" / "labels.tsv"), read_table(stored / f"{table}.tsv")
    # A later way of labelling may change a few doubtful cells; a misread model changes most.
    same = [now["best_label"] == row["best_label"] for now, row in zip(found, then, strict=True)]
    assert sum(same) >= 0.9 * len(same)


def test_a_stored_atlas_takes_a_graft_and_todays_format_is_stored(stored):
    out = stored / "out"
    cellarbor("graft", stored / "data" / "study3.h5ad", "--atlas", stored / "atlas", "-o", out)
    old, new = (
        {(row["batch"], row["label"]): row["node"] for row in read_table(folder / "tree.tsv")}
        for folder in (stored / "atlas", out)
    )
    assert old.items() < new.items()
    with h5py.File(out / "model.h5") as model:
        name = f"model_{model.attrs['format_version'].item()}"
    name += f"_folder_{json.loads((out / 'run.json').read_text())['format_version']}.tar.xz"
    assert name in [archive.name for archive in ARCHIVES]
