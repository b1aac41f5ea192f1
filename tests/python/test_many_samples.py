"""Hundreds of samples in a run, in one file or in as many."""

import json
import resource
import subprocess

import anndata
import numpy as np
import pytest
from harness import MPIRUN, PROGRAM, cellarbor, read_table
from sample_files import loom, table_of, tenx_folder, tenx_v3
from studies import gene_names, save, study
from test_annotate import train
from test_unknown import GENES, RATES, draw, each

FILES, DESCRIPTORS = 150, 100


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(folder, draw(each(range(4), 100), 0))
    return folder / "model.h5"


def with_few_descriptors(*arguments, ranks=0):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

    launcher = [*MPIRUN, "-np", ranks] if ranks else []
    command = [str(word) for word in (*launcher, PROGRAM, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, preexec_fn=limit)
    assert done.returncode == 0, done.stderr


def write_sample(folder, number, counts):
    """Formats take turns, and so do two orders of the genes. Numbered genes have a column."""
    order = np.arange(GENES)[:: 1 if number % 4 < 2 else -1]
    counts, genes = counts[:, order], list(np.array(gene_names(GENES))[order])
    table, path = table_of(counts.astype(int), genes), folder / f"s{number}"
    if number % 7 == 0:
        return tenx_folder(path, table)
    if number % 7 == 1:
        return tenx_v3(path.with_suffix(".h5"), table)
    if number % 7 == 2:
        return loom(path.with_suffix(".loom"), table, {}, chunks=None)
    cells = study(counts, genes, donor=f"d{number}")
    if number % 7 == 3:
        cells.var["symbol"], cells.var_names = genes, [str(at) for at in range(GENES)]
    return save(cells, path.with_suffix(".h5ad"))


@pytest.mark.parametrize(("ranks", "memory"), [(0, 0), (2, 1e-5)])
def test_more_files_than_descriptors_are_labelled_as_one_is(tmp_path, model, ranks, memory):
    kinds = each(range(4), 2 * FILES)
    counts = np.random.default_rng(1).poisson(RATES[kinds]).astype(np.float32)
    paths = [write_sample(tmp_path, at, own) for at, own in enumerate(np.split(counts, FILES))]
    options = ["--model", model, "--no-adapt", "--memory", memory, "-o"]
    cellarbor("annotate", save(study(counts), tmp_path / "all.h5ad"), *options, tmp_path / "one")
    with_few_descriptors("annotate", *paths, *options, tmp_path / "many", ranks=ranks)
    one, many = (anndata.read_h5ad(tmp_path / name / "cells.h5ad").obs for name in ("one", "many"))
    assert list(many["label"]) == [f"t{kind}" for kind in kinds]
    np.testing.assert_allclose(many["novelty"], one["novelty"], rtol=1e-3)
    assert list(many["donor"].dropna()[::8]) == [f"d{at}" for at in range(FILES) if at % 7 > 2]
    names = [row["cell"] for row in read_table(tmp_path / "many" / "labels.tsv")]
    assert names[0].startswith("A" * 16) and len(names) == len(kinds)


def test_train_and_integrate_take_more_files_than_descriptors(tmp_path):
    parts = [draw(each(range(4), 3), seed) for seed in range(FILES)]
    paths = [save(part, tmp_path / f"s{at}.h5ad") for at, part in enumerate(parts)]
    with_few_descriptors("train", *paths, "--label-key", "label", "-o", tmp_path / "model.h5")
    with_few_descriptors("integrate", *paths, "-o", tmp_path / "joined")
    assert len(json.loads((tmp_path / "joined" / "run.json").read_text())["files"]) == FILES
    query = draw(each(range(4), 20), FILES)
    path = save(query, tmp_path / "query.h5ad")
    cellarbor("annotate", path, "--model", tmp_path / "model.h5", "-o", tmp_path / "out")
    found = [row["label"] for row in read_table(tmp_path / "out" / "labels.tsv")]
    assert found == list(query.obs["label"])
