"""Hundreds of samples in a run, in one file or in as many."""

import json
import resource
import subprocess

import anndata
import numpy as np
import pytest
from fault_check import Job, contents
from harness import MPIRUN, PROGRAM, cellarbor, read_table
from sample_files import loom, table_of, tenx_folder, tenx_v3
from studies import gene_names, save, study
from test_annotate import train
from test_interruption import stop_again_and_again
from test_unknown import GENES, RATES, draw, each, record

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


def test_integrate_takes_more_batches_than_a_tree_does(tmp_path):
    kinds = each(range(4), 1100)
    cells = draw(kinds, batch=(np.arange(len(kinds)) // 4).astype(str))
    path = save(cells, tmp_path / "all.h5ad")
    cellarbor("integrate", path, "--batch-key", "batch", "--components", 8, "-o", tmp_path / "out")
    (points,) = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obsm.values()
    means = np.array([points[kinds == kind].mean(0) for kind in range(4)])
    assert list(np.square(points[:, None] - means).sum(2).argmin(1)) == list(kinds)


def cohort(samples, cells, seed, **changes):
    """Samples of the four known types. `changes` are those of `draw`."""
    names = np.repeat([f"{seed}-{at}" for at in range(samples)], cells)
    return draw(each(range(4), samples * cells // 4), seed, batch=names, **changes)


def on_platform(cells, seed, spread=1.0):
    """Thins each gene by a factor of its own."""
    random = np.random.default_rng(seed)
    factors = np.minimum(1, 0.5 * random.lognormal(0, spread, GENES))
    counts = random.binomial(cells.X.toarray().astype(int), factors).astype(np.float32)
    return study(counts, **{name: cells.obs[name].to_numpy() for name in cells.obs})


def label(folder, model, parts, *options, ranks=0):
    path = save(anndata.concat(parts, index_unique="-"), folder / "query.h5ad")
    options = ["--model", model, "--batch-key", "batch", "--force", *options]
    said = cellarbor("annotate", path, *options, "-o", folder / "out", ranks=ranks).stderr
    return anndata.read_h5ad(folder / "out" / "cells.h5ad").obs, said


def test_batches_that_lie_alike_share_a_model(tmp_path, model):
    parts = [cohort(30, 60, 1), on_platform(cohort(20, 60, 2), 2)]
    found, said = label(tmp_path, model, parts)
    assert "50 batches share 2 models" in said
    assert (found["label"].astype(str) == found["input_label"].astype(str)).mean() > 0.99
    strengths = [batch["strength"] for batch in record(tmp_path)["adapted"]]
    assert set(strengths[:30]) == {0} and min(strengths[30:]) == max(strengths[30:]) > 0
    shift = record(tmp_path)["shifts"][0]
    assert (shift["batch"], shift["cohort_batches"]) == ("2-0", 20)


def test_a_type_that_is_new_in_one_of_many_batches_is_found(tmp_path, model):
    kinds = each(range(5), 30)
    found, _ = label(tmp_path, model, [cohort(60, 100, 1), draw(kinds, 2, batch="odd")])
    assert list(found["reason"] == "new") == [False] * 6000 + list(kinds == 4)


@pytest.fixture(scope="module")
def unlike_batches():
    """More than a wave of models holds, beside a cohort, a lone batch and one with samples."""
    parts = [on_platform(cohort(1, 60, seed), seed, 1.5) for seed in range(1, 46)]
    parts += [cohort(10, 60, 46), cohort(1, 20, 47), on_platform(cohort(1, 640, 48), 48, 1.5)]
    for part in parts:
        part.obs["donor"] = (np.arange(part.n_obs) // 320).astype(str)
    return parts


def test_batches_that_lie_apart_are_labelled_as_each_is_alone(tmp_path, model, unlike_batches):
    found, _ = label(tmp_path, model, unlike_batches)
    few, _ = label(tmp_path, model, unlike_batches[25:45])
    is_same = np.isclose(found["novelty"][25 * 60 : 45 * 60], few["novelty"], rtol=1e-3)
    assert is_same.reshape(20, 60).all(1).sum() >= 18  # a few may be alike by chance


def test_ranks_and_threads_change_no_label(tmp_path, model, unlike_batches):
    options = "--sample-key", "donor", "--threads"
    first, _ = label(tmp_path, model, unlike_batches, *options, 1)
    adapted = record(tmp_path)["adapted"]
    for ranks, threads in (0, 3), (2, 1), (3, 2):
        found, _ = label(tmp_path, model, unlike_batches, *options, threads, ranks=ranks)
        assert list(found["label"]) == list(first["label"])
        np.testing.assert_allclose(found["novelty"], first["novelty"], rtol=1e-3)
        strengths = [[x["strength"] for x in own] for own in (adapted, record(tmp_path)["adapted"])]
        np.testing.assert_allclose(*strengths, atol=1e-4)


def test_a_run_stopped_between_waves_resumes(tmp_path, model, unlike_batches):
    path = save(anndata.concat(unlike_batches, index_unique="-"), tmp_path / "query.h5ad")
    words = ["annotate", str(path), f"--model={model}", "--batch-key=batch"]
    job = Job(words, tmp_path / "place" / "result")
    unbroken = job.unbroken()
    assert "labelling" in stop_again_and_again(job)
    assert contents(job.output) == unbroken


def test_samples_that_were_filtered_one_by_one_share_a_model(tmp_path, model):
    parts = [cohort(1, 60, seed) for seed in range(1, 41)]
    options = "--model", model, "--force", "-o", tmp_path / "out"
    paths = [
        save(part[:, part.X.getnnz(0) >= 3].copy(), tmp_path / f"s{at}.h5ad")
        for at, part in enumerate(parts)
    ]
    panel = save(cohort(1, 60, 41)[:, :120].copy(), tmp_path / "panel.h5ad")
    said = cellarbor("annotate", *paths, panel, *options).stderr
    assert "41 lists of genes" in said and "40 batches share 1 shift" in said
    found = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obs
    assert list(found["label"]) == list(found["input_label"])
    assert "lists of genes" not in cellarbor("annotate", *paths[:32], *options).stderr


def test_a_sample_whose_commonest_genes_were_removed_is_not_taken_as_filtered(tmp_path, model):
    parts = [cohort(1, 60, seed) for seed in range(1, 41)]
    paths = [
        save(part[:, part.X.getnnz(0) >= 3].copy(), tmp_path / f"s{at}.h5ad")
        for at, part in enumerate(parts)
    ]
    kept = np.sort(np.argsort(-RATES[:4].mean(0))[8:])
    trimmed = save(cohort(1, 60, 41)[:, kept].copy(), tmp_path / "trimmed.h5ad")
    cellarbor("annotate", trimmed, "--model", model, "-o", tmp_path / "one")
    said = cellarbor("annotate", *paths, trimmed, "--model", model, "-o", tmp_path / "many").stderr
    assert "40 batches share 1 shift" in said
    one, many = (anndata.read_h5ad(tmp_path / name / "cells.h5ad").obs for name in ("one", "many"))
    np.testing.assert_allclose(many["novelty"][-60:], one["novelty"], rtol=1e-3)


def test_doublets_are_sought_in_a_batch_that_leaves_its_cohort(tmp_path, model):
    parts = [on_platform(cohort(1, 400, seed), seed, 0.3) for seed in range(1, 41)]
    for seed in range(4):
        kinds = each([0, 1, 2, 3, 4 + seed], 80)
        is_doublet = (np.arange(400) < 25) & (kinds < 4)
        added = RATES[(kinds + 1) % 4] * is_doublet[:, None]
        odd = draw(kinds, 50 + seed, added, batch=f"odd{seed}")
        parts.append(on_platform(odd, 50 + seed, 0.3))
    found, _ = label(tmp_path, model, parts)
    reasons = found["reason"].to_numpy()[-1600:].reshape(4, 400)
    assert (reasons[:, is_doublet] == "doublet").sum(1).min() >= 10
