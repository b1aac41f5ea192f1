"""Why cells are unknown, their groups, shifted types and each batch's verdict."""

import json

import anndata
import h5py
import numpy as np
import pytest
from harness import append_checksum, cellarbor, read_table
from report_page import Page
from studies import study
from test_annotate import annotate, save, train

# Each of 8 types has 25 genes of its own. The reference has the first four types.
GENES, OWN = 400, 25
RANDOM = np.random.default_rng(0)
RATES = np.tile(np.r_[np.full(8 * OWN, 0.01), RANDOM.gamma(1, 1, GENES - 8 * OWN)], (8, 1))
for kind in range(8):
    RATES[kind, kind * OWN : (kind + 1) * OWN] = RANDOM.uniform(1, 3, OWN)
STATE = np.where(np.arange(GENES) // 8 == 22, 6.0, 0)


def draw(kinds, seed=1, added=0, **obs):
    counts = np.random.default_rng(seed).poisson(RATES[kinds] + added).astype(np.float32)
    return study(counts, label=[f"t{kind}" for kind in kinds], **obs)


def each(kinds, cells):
    return np.tile(kinds, cells)


def record(folder):
    return json.loads((folder / "out" / "run.json").read_text())


def numbers(genes):
    return {int(gene.removeprefix("G")) for gene in genes}


@pytest.fixture(scope="module", params=["discriminant", "swarm"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unknown")
    options = ["--members", 20, "--epochs", 2] * (request.param == "swarm")
    train(folder, draw(each(range(4), 100), 0), *options)
    return folder / "model.h5"


def test_verdicts_and_groups_hold_in_every_batch(tmp_path, model):
    kinds = each(range(4), 40), each([0, 1, 4, 5], 40), each([4, 4, 5, 6], 40)
    queries = [draw(own, 1 + at) for at, own in enumerate(kinds)]
    paths = [save(query, tmp_path / f"q{at}.h5ad") for at, query in enumerate(queries)]
    said = cellarbor("annotate", *paths, "--model", model, "-o", tmp_path / "out").stderr
    rows, kinds = read_table(tmp_path / "out" / "labels.tsv"), np.concatenate(kinds)
    groups = {4: "new1", 5: "new2", 6: "new3"}
    for row, kind in zip(rows, kinds, strict=True):
        expected = ("unknown", "new", groups[kind]) if kind > 3 else (f"t{kind}", "", "")
        assert (row["label"], row["reason"], row["group"]) == expected
        assert float(row["confidence"]) < 0.2 if kind > 3 else float(row["confidence"]) > 0.7
    verdicts = {
        x["batch"]: (x["verdict"], x["shares"]["new"]) for x in record(tmp_path)["verdicts"]
    }
    assert verdicts == {"q0": ("fits", 0), "q1": ("partly fits", 0.5), "q2": ("does not fit", 1)}
    assert "batch 'q1' partly fits: 50.0% labelled, 50.0% new" in said
    table = read_table(tmp_path / "out" / "groups.tsv")
    assert [table[0][key] for key in ("cells", "samples", "sample_cells")] == [
        "120",
        "q2; q1",
        "80; 40",
    ]
    for row, kind in zip(table, groups, strict=True):
        assert {gene // OWN for gene in numbers(row["markers"].split("; "))} == {kind}


def test_more_new_cells_than_are_sampled_get_the_same_groups_on_any_ranks(tmp_path, model):
    kinds = each([4, 4, 5, 0], 750)
    for ranks in 0, 2:
        found = annotate(tmp_path, model, draw(kinds), ranks=ranks).obs
        groups = found["group"].astype(object).fillna("")
        assert set(zip(kinds, groups, strict=True)) == {(4, "new1"), (5, "new2"), (0, "")}


def test_a_state_keeps_its_labels_and_its_genes_are_named(tmp_path, model, browser):
    kinds, treated = each(range(4), 160), np.arange(640) >= 320
    query = draw(kinds, added=np.outer(treated, STATE), dose=np.where(treated, "high", "none"))
    found = annotate(tmp_path, model, query, options=["--sample-key", "dose"]).obs
    assert list(found["label"]) == list(query.obs["label"])
    assert found["shift"][treated].min() > found["shift"][~treated].max()
    assert [x["verdict"] for x in record(tmp_path)["sample_verdicts"]] == ["fits", "fits"]
    for shift in record(tmp_path)["shifts"][:4]:
        assert (shift["sample"], numbers(shift["up"])) == ("high", set(np.flatnonzero(STATE)))
    with Page(browser, tmp_path / "out") as page:
        assert page.rows("#shifts tbody tr")[0][3] == ", ".join(record(tmp_path)["shifts"][0]["up"])


def test_empty_droplets_and_excluded_cells_change_nothing(tmp_path, model):
    cells = draw(each(range(5), 60), good="yes")
    soup = np.random.default_rng(2).poisson(RATES.mean(0) * 0.05, (900, GENES)).astype(np.float32)
    parts = cells, study(soup, good="yes"), draw(each([6, 0], 100), good="no")
    whole = anndata.concat(parts, index_unique="-")
    before = annotate(tmp_path, model, cells).obs
    counts = (tmp_path / "out" / "counts.tsv").read_text()
    after = annotate(tmp_path, model, whole, options=["--where", "good=yes"]).obs
    assert list(after["label"]) == [*before["label"], *["unknown"] * 1100]
    assert list(after["reason"][300:]) == ["empty"] * 900 + ["excluded"] * 200
    np.testing.assert_allclose(after["novelty"][:300], before["novelty"], rtol=1e-3)
    assert [record(tmp_path)["verdicts"][0][key] for key in ("cells", "empty")] == [300, 900]
    assert [row["cells"] for row in read_table(tmp_path / "out" / "counts.tsv")] == [
        line.split("\t")[4] for line in counts.splitlines()[1:]
    ]


def test_a_cell_is_not_empty_for_having_few_of_the_models_genes(tmp_path, model):
    cells = draw(each(range(4), 20))[:, ::16].copy()
    assert "empty" not in set(annotate(tmp_path, model, cells).obs["reason"])


@pytest.mark.parametrize("options", [(), ("--no-adapt",)])
def test_a_droplet_is_empty_by_all_genes_and_not_by_the_screened_ones(tmp_path, options):
    train(tmp_path, draw(each(range(4), 100)), "--total-genes", "all", "--discriminant-genes", 100)
    soup = np.random.default_rng(2).multinomial(15, RATES[0] / RATES[0].sum(), 60)
    found = annotate(tmp_path, tmp_path / "model.h5", study(np.float32(soup)), options=options)
    assert set(found.obs["reason"]) == {"empty"}


def test_two_cells_in_a_droplet_are_a_doublet(tmp_path, model):
    kinds, is_doublet = each(range(4), 100), np.arange(400) < 20
    query = draw(kinds, added=RATES[(kinds + 1) % 4] * is_doublet[:, None])
    reasons = annotate(tmp_path, model, query).obs["reason"]
    assert list(reasons == "doublet") == list(is_doublet)


def test_the_report_of_a_tested_query_has_its_groups_of_new_cells(tmp_path):
    reference = save(draw(each(range(4), 100), 0), tmp_path / "reference.h5ad")
    query = save(draw(each(range(5), 60)), tmp_path / "query.h5ad")
    cellarbor(
        "evaluate", reference, "--label-key", "label", "--query", query, "-o", tmp_path / "out"
    )
    assert '"name":"new1","cells":60,"counts":' in (tmp_path / "out/report.html").read_text()


def test_one_foreign_cell_among_many_is_new(tmp_path, model):
    found = annotate(tmp_path, model, draw(np.r_[7, each(range(4), 200)])).obs
    assert list(found["reason"] == "new") == [True] + [False] * 800


def test_sure_applies_to_the_top_level_only_if_it_is_given(tmp_path):
    reference = draw(each([0, 0, 0, 1], 100))
    reference.obs["label"] = each(["a", "b", "c", "d"], 100)
    train(tmp_path, reference, "--no-lineages")
    for options, least in ((), 1 / 3), (("--sure", 0.5), 0.5):
        found = annotate(tmp_path, tmp_path / "model.h5", draw(each([0, 1], 100)), options=options)
        is_unsure = found.obsm["probabilities"].max(1) < least
        assert list(found.obs["reason"] == "unsure") == list(is_unsure)
    assert is_unsure.any()


def test_a_model_of_format_1_finds_new_types(tmp_path):
    train(tmp_path, draw(each(range(4), 100), 0))
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        del file["profiles"]
        file.attrs.modify("format_version", 1)
    append_checksum(tmp_path / "model.h5")
    kinds = each(range(5), 60)
    found = annotate(tmp_path, tmp_path / "model.h5", draw(kinds)).obs
    assert list(found["label"]) == [f"t{kind}" if kind < 4 else "unknown" for kind in kinds]


def test_novelty_follows_from_the_evidence_and_a_table_of_weights(tmp_path, model):
    lines = ["foreign\tshown\t-3", "relative\tone\t-2", "alone\tcell_along\t-1", "known\tone\t0"]
    path = tmp_path / "weights.tsv"
    options = ["--novelty-weights", path, "--evidence"]
    query = draw(each(range(5), 20))
    for last, message in (
        ("", "formula 'right'"),
        ("right\tno\t1", "line 6"),
        ("right\tone\t1,5", "1,5"),
    ):
        path.write_text("\n".join(["formula\tfeature\tweight", *lines, last]))
        assert message in annotate(tmp_path, model, query, options=options, status=1).stderr
    path.write_text("\n".join(["formula\tfeature\tweight", *lines, "right\tone\t0"]))
    found = annotate(tmp_path, model, query, query[:9], options=options).obs
    stray = np.exp(np.maximum(2 * (found["evidence_stray"] - 3), -9))
    pooled = (1 + np.exp(-3 * found["evidence_shown"])) * (1 + np.exp(-2)) * (1 + stray) - 1
    expected = pooled.fillna(np.exp(-found["evidence_cell_along"]))
    assert pooled.isna().sum() == 9
    np.testing.assert_allclose(found["novelty"], expected, rtol=1e-4)


def test_evaluate_gives_the_shares(tmp_path):
    reference = save(draw(each(range(4), 60), 0), tmp_path / "reference.h5ad")
    words = ("--label-key", "label", "--query", save(draw(each(range(5), 40)), tmp_path / "q.h5ad"))
    found = json.loads(cellarbor("evaluate", reference, *words, "--json").stdout)
    assert found["shares"] == pytest.approx(
        {"labelled": 0.8, "new": 0.2, "unsure": 0, "doublet": 0}
    )
    assert found["verdicts"][0]["verdict"] == "partly fits"
    assert "80.0% labelled, 20.0% new" in cellarbor("evaluate", reference, *words).stdout


def test_a_query_of_empty_droplets_alone_has_no_cells(tmp_path, model, browser):
    soup = np.random.default_rng(3).poisson(RATES.mean(0) * 0.05, (60, GENES)).astype(np.float32)
    assert set(annotate(tmp_path, model, study(soup)).obs["reason"]) == {"empty"}
    assert read_table(tmp_path / "out" / "counts.tsv") == []
    with Page(browser, tmp_path / "out") as page:
        assert page.rows("#verdicts tbody tr")[0][1] == "has no cells"
