"""Which samples are adapted to by themselves, and labelling where the input is out of the usual."""

import json

import h5py
import numpy as np
import pytest
from harness import append_checksum, cellarbor
from report_page import Page
from studies import study
from test_annotate import annotate, save, train
from test_hard_batches import model as model
from test_unknown import GENES, RATES, STATE, draw, each, record


def soup(droplets):
    return np.random.default_rng(2).poisson(RATES.mean(0) * 0.05, (droplets, GENES))


@pytest.mark.parametrize("sorted_first", [True, False])
def test_sorted_and_small_samples_are_judged_with_their_batch(tmp_path, model, sorted_first):
    parts = [("sorted", each([4], 300)), ("mixed", each(range(4), 80))][:: 2 * sorted_first - 1]
    parts.append(("small", each(range(4), 10)))
    kinds = np.concatenate([own for _, own in parts])
    samples = np.array([name for name, own in parts for _ in own])
    query = draw(kinds, donor=samples)
    whole = annotate(tmp_path, model, query).obs
    for ranks in 0, 2:
        found = annotate(tmp_path, model, query, options=["--sample-key", "donor"], ranks=ranks).obs
        assert list(found["reason"] == "new") == list(kinds == 4)
        is_same = np.isclose(found["shift"], whole["shift"], rtol=1e-4, equal_nan=True)
        assert is_same[samples == "small"].all()
        assert not is_same[samples == "mixed"].all()
        is_new = samples == "sorted"
        np.testing.assert_allclose(found["novelty"][is_new], whole["novelty"][is_new], rtol=1e-3)
    assert (found["confidence"][is_new] <= 1.001 / (1 + found["novelty"][is_new])).all()


def test_of_many_samples_only_one_that_differs_is_adapted_to(tmp_path, model):
    samples = np.repeat(np.arange(17), 300)
    kinds = np.r_[each(range(5), 60), each(range(4), 75 * 16)]
    query = draw(kinds, added=STATE, donor=samples.astype(str))
    found = annotate(tmp_path, model, query, options=["--sample-key", "donor"]).obs
    assert list(found["reason"] == "new") == list(kinds == 4)
    assert {shift.get("sample") for shift in record(tmp_path)["shifts"]} == {"0", None}


def test_format_1_knows_types_by_genes_that_were_not_screened(tmp_path):
    train(tmp_path, draw(each(range(4), 100), 0), "--discriminant-genes", 32)
    path = tmp_path / "model.h5"
    with h5py.File(path, "r+") as file:
        assert len(file["screened"]) < GENES
        del file["profiles"]
        file.attrs.modify("format_version", 1)
    append_checksum(path)
    kinds = each(range(5), 60)
    found = annotate(tmp_path, path, draw(kinds), options=["--evidence"]).obs
    assert list(found["label"][kinds < 4]) == [f"t{kind}" for kind in kinds[kinds < 4]]
    assert found["novelty"][kinds == 4].min() > found["novelty"][kinds < 4].median()
    assert found["evidence_own_shown"][kinds < 4].min() > 0.8
    said = cellarbor("annotate", tmp_path / "query0.h5ad", "--model", path, "-o", tmp_path / "more")
    assert "train it again" in said.stderr


def test_the_widest_limits_label_every_droplet(tmp_path, model):
    kinds, is_doublet = each(range(4), 100), np.arange(400) < 20
    rates = np.r_[RATES[kinds] + RATES[(kinds + 1) % 4] * is_doublet[:, None], RATES[each([7], 30)]]
    counts = np.r_[np.random.default_rng(1).poisson(rates), soup(20), np.zeros((1, GENES))]
    query = study(counts.astype(np.float32))
    found = annotate(tmp_path, model, query, options=["--sure", 0]).obs
    assert {"doublet", "new", "empty"} <= set(found["reason"])
    found = annotate(tmp_path, model, query, options=["--sure", 0, "--most-novelty", 1e9]).obs
    assert list(found["label"]) == list(found["best_label"])


def test_corrected_counts_have_the_same_empty_droplets(tmp_path, model):
    random = np.random.default_rng(1)
    counts = np.r_[random.poisson(4 * RATES[each(range(4), 40)]), soup(100)]
    corrected = counts * random.uniform(0.05, 1, counts.shape)
    found = annotate(tmp_path, model, study(corrected.astype(np.float32))).obs
    assert list(found["reason"] == "empty") == [False] * 160 + [True] * 100


def test_evaluate_gives_shares_of_cells_without_a_label_too(tmp_path):
    query = draw(each(range(5), 40))
    query.obs["label"] = [name.replace("t4", "unassigned") for name in query.obs["label"]]
    reference = save(draw(each(range(4), 60), 0), tmp_path / "reference.h5ad")
    words = ("--label-key", "label", "--query", save(query, tmp_path / "q.h5ad"), "--json")
    found = json.loads(cellarbor("evaluate", reference, *words).stdout)
    assert (found["accuracy"], found["shares"]["new"]) == (1, pytest.approx(0.2))


def test_a_verdict_is_told_with_what_it_rests_on(tmp_path, model, browser):
    kinds = np.r_[each(range(4), 100), each([4], 36)]
    fitting = draw(kinds, added=RATES[(kinds + 1) % 4] * (np.arange(436) < 20)[:, None])
    paths = save(fitting, tmp_path / "a.h5ad"), save(draw(each([0, 4, 5], 40)), tmp_path / "b.h5ad")
    said = cellarbor("annotate", *paths, "--model", model, "-o", tmp_path / "out").stderr
    assert "'a' fits: 87.2% labelled" in said
    assert "without the doublets, 91.3% labelled" in said
    with Page(browser, tmp_path / "out") as page:
        (text,) = page.texts("#verdicts")
    assert "Where it partly fits" in text
    assert "do not use" not in text
