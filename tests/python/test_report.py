"""report.html in headless Chromium, against the tables of the same run.

Leaving a `Page` checks that it logged nothing, asked for nothing, and made no text into an element.
"""

import itertools
import json
import re
from collections import Counter

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from report_page import Page
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from test_harmonize import GROW, ancestors, harmonize, make_cells, save
from test_leaves import with_swaps
from test_ontology import OBO

SCRIPT, IMAGE = "<script>hit=1</script>", "<img src=x>"
ODD = {"a": SCRIPT, "b": '=1+"β"\t\x01', "c": "</script><!--", "abcd": "__proto__", "h": IMAGE}
STUDY = "<b>fine"


def unguarded(text):
    return text.removeprefix("'")


@pytest.fixture(scope="module")
def odd_tree(tmp_path_factory):
    """The command's arguments, and its output. Labels, a study, genes and cells have odd names."""
    folder, parts = tmp_path_factory.mktemp("odd"), make_cells()
    parts["coarse"].obs.loc[["cell0", "cell1", "cell6"], "type"] = "tiny"
    parts["fine"].obs["study"] = STUDY
    for part in parts.values():
        part.obs["type"] = part.obs["type"].replace(ODD)
        part.var_names = "<i>" + part.var_names
        part.obs_names = "</script>" + part.obs_names
    files = [*save(parts, folder), "--batch-key", "study"]
    harmonize(files, folder / "out", "--threads", 2)
    return files, folder / "out"


def test_the_tree_is_that_of_the_tables(browser, odd_tree):
    out = odd_tree[1]
    rows = [{k: unguarded(v) for k, v in row.items()} for row in read_table(out / "tree.tsv")]
    nodes = {row["node"]: row for row in rows}

    def line(node):
        return [] if node == "root" else [node, *line(nodes[node]["parent"])]

    with Page(browser, out) as page:
        depths = browser.run("all('[role=treeitem]').map((row) => Number(row.ariaLevel))")
        shown = zip(page.texts(".rows .name"), depths, page.rows(".rows .row"), strict=True)
        assert {name: (depth, row[2], row[3]) for name, depth, row in shown} == {
            node["name"]: (
                len(line(key)),
                f"{sum(int(row['cells']) for row in rows if key in line(row['node'])):,}",
                node["label"]
                and f"{min(float(row['support']) for row in rows if row['node'] == key):.0%}",
            )
            for key, node in nodes.items()
        }
        assert {*ODD.values()} <= {*page.texts(".rows .chip .clipped")}
        assert {SCRIPT, STUDY} <= {*page.save_svg("#tree")}

        page.click(".rows .name", SCRIPT)
        markers = [m["gene"] for m in read_table(out / "markers.tsv") if m["name"] == SCRIPT]
        assert markers and [text[:-3] for text in page.texts("aside .gene")] == markers
        evidence = {row[1]: row[2:] for row in page.rows("aside table tr") if "is " in row[0]}
        for row in read_table(out / "relations.tsv"):
            for own, other in ("ab", "ba"):
                if row[f"label_{own}"] == SCRIPT and row["relation"] != "overlap":
                    found = evidence.pop(row[f"label_{other}"] + row[f"batch_{other}"])
                    shares = [row[f"share_{own}_in_{other}"], row[f"share_{other}_in_{own}"]]
                    np.testing.assert_allclose(
                        [int(text.strip("<>%")) for text in found],
                        100 * np.array(shares, float),
                        atol=1.2,
                    )
        assert "abmiddle" not in evidence


def test_folding_searching_and_concerns(browser, odd_tree):
    with Page(browser, odd_tree[1]) as page:
        every = page.texts(".rows .name")
        assert page.texts("aside h3") == page.texts("#concerns li button")[:1]
        page.click("#tree button", "Fold all")
        lineages = {*page.texts(".rows .name")} - {"tiny", "__proto__"}
        for lineage in lineages:
            page.click(f"[aria-label='Unfold {lineage}']")
        aside = {"tiny", *lineages}
        assert {*page.texts(".rows .name")} - aside == {"__proto__", "ef", "g", IMAGE}
        page.click("[aria-label='Unfold ef']")
        assert {"e", "f"} <= {*page.texts(".rows .name")}
        page.click("#tree button", "Unfold all")
        assert page.texts(".rows .name") == every

        page.type("#tree [type=search]", "HIT=")
        assert [n for n in page.texts(".rows .name") if n not in aside] == [
            "__proto__",
            "ab",
            SCRIPT,
        ]
        assert page.texts(".row:not(.passed) .name") == [SCRIPT]
        page.click("#concerns li button", "tiny")
        assert page.texts(".rows .name") == every
        assert page.texts("aside h3") == page.texts("[aria-selected=true] .name") == ["tiny"]
        page.click("#tree [type=checkbox]")
        assert {*page.texts(".row:not(.passed) .name")} == {*page.texts("#concerns li button")}


def test_names_that_belie_the_tree_are_flagged(browser, tmp_path):
    """The third study has swapped two names, and the studies' numbers have nothing in common."""
    names = {
        "one": {"a": "T cells", "e": "Fibroblasts", "g": "CD16+ Mono", "h": "1"},
        "two": {"a": "T", "e": "fibroblast", "g": "CD16- monocytes", "h": "2"},
        "three": {"a": "Fibro", "e": "T lymphocytes", "g": "1", "h": "3"},
    }
    parts = make_cells({study: list(own) for study, own in names.items()}, 30)
    for study, part in parts.items():
        part.obs["type"] = part.obs["type"].replace(names[study])
    harmonize(save(parts, tmp_path), tmp_path / "out")
    with Page(browser, tmp_path / "out") as page:
        flags = sorted(text for text in page.texts("#concerns li") if text.startswith("Name"))
    assert len(flags) == 3
    assert "is apart from “CD16" in flags[0] and "it is the same as that label" in flags[0]
    assert all("in three is the same as" in text and "it is apart" in text for text in flags[1:])


def test_one_misplaced_name_is_flagged_once(browser, tmp_path):
    """The neurons of one study are not those of the other, whose B cells are its macrophages."""
    names = {
        "one": {"h": "neurons", "ef": "Macrophages", "g": "beta"},
        "two": {**{leaf: f"Exc {leaf * 3}" for leaf in "abcd"}, "e": "B", "f": "1", "g": "insulin"},
    }
    parts = make_cells({study: list(own) for study, own in names.items()}, 30)
    for study, part in parts.items():
        part.obs["type"] = part.obs["type"].replace(names[study])
    harmonize(save(parts, tmp_path), tmp_path / "out")
    with Page(browser, tmp_path / "out") as page:
        nested, many = sorted(text for text in page.texts("#concerns li") if text[:4] == "Name")
    assert "is apart from “Macrophages”" in nested and "it is inside that label." in nested
    assert "neurons" in many and "with 3 more labels" in many
    assert sum(bool(r["names_overruled"]) for r in read_table(tmp_path / "out/relations.tsv")) == 5


def test_transport_between_any_two_studies(browser, odd_tree):
    shares = {}
    for row in read_table(odd_tree[1] / "relations.tsv"):
        for own, other in ("ab", "ba"):
            labels = unguarded(row[f"label_{own}"]), unguarded(row[f"label_{other}"])
            pair = shares.setdefault((row[f"batch_{own}"], row[f"batch_{other}"]), {})
            pair[labels] = 100 * float(row[f"share_{own}_in_{other}"])
    with Page(browser, odd_tree[1]) as page:
        for source, target in itertools.permutations(["coarse", "middle", STUDY], 2):
            page.choose("[aria-label=From]", source)
            page.choose("[aria-label=To]", target)
            found = {k: v for k, v in page.heat("transport").items() if k[1] != "(unpaired)"}
            wanted = {k: v for k, v in shares[source, target].items() if v > 3 or k in found}
            assert found == pytest.approx(wanted, abs=0.8)
        page.click("#transport button", "Swap")
        assert ("ab", SCRIPT) in page.heat("transport")
        assert SCRIPT in page.save_svg("#transport")
        assert " of middle" in page.tip("#transport g > [font-size]")[0]
        page.click("#transport g > [font-size]")
        assert page.texts("aside h4")[-1].endswith(" of middle")


def correct(page, first, relation, second):
    """Fill in the form, and give its complaint."""
    for side, (study, label) in (("First", first), ("Second", second)):
        page.choose(f"[aria-label='{side} study']", study)
        page.choose(f"[aria-label='{side} label']", label)
    page.choose("[aria-label=Relation]", relation)
    page.click("#corrections button", "Add")
    return page.texts("#corrections .problem")[0]


def test_corrections_come_back_as_constraints(browser, odd_tree, tmp_path):
    files, out = odd_tree
    with Page(browser, out) as page:
        assert not correct(page, ("middle", "g"), "contains", (STUDY, ODD["b"]))
        assert not correct(page, (STUDY, IMAGE), "is the same as", ("middle", "e"))
        assert not correct(page, ("middle", "f"), "is inside", ("coarse", "g"))
        assert not correct(page, ("coarse", "g"), "is apart from", ("middle", "e"))
        assert "No tree" in correct(page, (STUDY, IMAGE), "is inside", ("coarse", "g"))
        page.click("#corrections tr:nth-child(2) button", "Remove")
        page.click(".rows .name", SCRIPT)
        page.choose("aside [aria-label$='“ab” of middle']", "is apart from")
        assert len(page.texts("#corrections tbody tr")) == 4
        constraints = page.save("#corrections button", "Download constraints.tsv")
    assert "'=1+" in constraints.read_text()
    harmonize(files, tmp_path, "--constraints", constraints)
    above = ancestors(tmp_path)
    assert ("middle", "g") in above[STUDY, "'" + ODD["b"]]
    assert above[STUDY, IMAGE] == above["middle", "e"]
    assert ("middle", "ab") not in above[STUDY, SCRIPT]
    assert ("coarse", "g") not in above["middle", "f"]
    with Page(browser, tmp_path) as page:
        again = page.save("#corrections button", "Download constraints.tsv")
    assert again.read_text() == constraints.read_text()


def test_the_page_takes_exactly_the_corrections_that_some_tree_obeys(browser, odd_tree):
    """Against every tree of four labels: each is equal to an earlier one, or has any parent."""
    trees = set()
    for node_of in itertools.product(*(range(label + 1) for label in range(4))):
        for parents in itertools.product([None, *set(node_of)], repeat=4):
            lines = [[node] for node in node_of]
            for line in lines:
                while line[-1] is not None and len(line) < 6:
                    line.append(parents[line[-1]])
            if all(line[-1] is None for line in lines):
                trees.add(
                    frozenset(
                        (a, 0 if x[0] == y[0] else 1 if y[0] in x else 2 if x[0] in y else 3, b)
                        for (a, x), (b, y) in itertools.permutations(enumerate(lines), 2)
                    )
                )
    random = np.random.default_rng(0)
    every = [(a, r, b) for a, b in itertools.permutations(range(4), 2) for r in (0, 1, 1, 3)]
    cases = [[every[at] for at in random.choice(len(every), 2 + n % 4)] for n in range(600)]
    wanted = [any(tree.issuperset(case) for tree in trees) for case in cases]
    with Page(browser, odd_tree[1]):
        assert wanted == browser.run(
            f"{json.dumps(cases)}.map((c) => canObey(c.map(([a, relation, b]) => "
            "({a: `${a}`, relation, b: `${b}`}))))"
        )
    assert 200 < sum(wanted) < 500


def test_the_map_keeps_neighbours_and_is_saved(browser, odd_tree):
    out = odd_tree[1]
    with Page(browser, out) as page:
        table = page.save_table("#map button", "Save coordinates")
        assert {SCRIPT, "__proto__"} <= {*page.save_svg("#map")}
        named = page.texts("#map svg > g[font-weight=bold] > text")
        assert IMAGE in named and "__proto__" not in named  # which is strewn among its subtypes
        page.click("#map g.pointing text", IMAGE)
        assert page.texts("#map .banner b") == [IMAGE]
        faded = "all('#map svg > path:first-of-type')[0].getAttribute('d').split('M').length - 1"
        assert browser.run(faded) == sum(row["harmonized"] != IMAGE for row in table)
        dot = browser.run("""{
          const dots = one("#map svg > path:nth-of-type(2)", null);
          const [x, y] = dots.getAttribute("d").match(/[\\d.]+/g);
          new DOMPoint(x, y).matrixTransform(dots.getScreenCTM()).toJSON();
        }""")
        browser.point(dot["x"], dot["y"])
        assert page.texts("#tip div")[:2] == [IMAGE, f"“{IMAGE}” of {STUDY}"]
        browser.point(dot["x"], dot["y"], click=True)
        assert page.texts("aside h3") == [IMAGE]
        page.click("#map button", "Show all cells")
        assert browser.run(faded) == 0
    with Page(browser, out) as page:
        assert table == page.save_table("#map button", "Save coordinates")
    labels = read_table(out / "labels.tsv")
    row_of = {(row["batch"], row["cell"]): at for at, row in enumerate(labels)}
    rows = [row_of[row["batch"], row["cell"]] for row in table]
    assert 900 < len(set(rows)) == len(rows) < 1200
    assert sum(row["label"] == "tiny" for row in table) == 3
    for column in ("label", "node", "harmonized"):
        assert [row[column] for row in table] == [labels[at][column] for at in rows]
    points = anndata.read_h5ad(out / "cells.h5ad").obsm["X_cellarbor"][rows]
    ours = trustworthiness(points, np.array([[row["x"], row["y"]] for row in table], float))
    assert 1 - ours < 0.5 * (1 - trustworthiness(points, PCA(2).fit_transform(points)))


def test_every_control_of_a_tree_works(browser, odd_tree):
    with Page(browser, odd_tree[1]) as page:
        assert len(page.work_every_control()) >= 35


def test_a_tree_gives_the_same_page_on_any_ranks_and_threads(odd_tree, tmp_path):
    files, out = odd_tree
    harmonize(files, tmp_path / "ranks", "--threads", 1, ranks=2)
    assert (tmp_path / "ranks/report.html").read_bytes() == (out / "report.html").read_bytes()
    harmonize(files, tmp_path / "none", "--no-report")
    assert {*out.glob("*")} - {out / path.name for path in (tmp_path / "none").glob("*")} == {
        out / "report.html"
    }


def test_a_graft_shows_what_is_new_and_keeps_what_is_old(browser, tmp_path):
    coarse, middle, fine = save(make_cells(cells_a_leaf=30), tmp_path)
    # The ontology has "g" inside "ef", unlike the cells.
    obo = re.sub(r"(name: g\nis_a: )\S+", r"\1CL:0000002", OBO)
    (tmp_path / "terms.obo").write_text(obo)
    common = ["--label-key", "type", "--ontology", tmp_path / "terms.obo"]
    cellarbor("atlas", coarse, middle, *common, "-o", tmp_path / "atlas")
    with Page(browser, tmp_path / "atlas") as page:
        page.click(".rows .name", "g")
        assert "g (CL:0000003)" in page.texts("aside .lead p")
        assert any(text.startswith("Ontology") for text in page.texts("#concerns li"))
    cellarbor("graft", fine, "--atlas", tmp_path / "atlas", "-o", tmp_path / "graft")
    changes = read_table(tmp_path / "graft/changes.tsv")
    added = [row["name"] for row in changes if row["change"] == "added" and row["label"]]
    with Page(browser, tmp_path / "graft") as page:
        page.choose("#concerns select", f"New type ({len(added)})")
        assert sorted(page.texts("#concerns li button")) == sorted(added) == [*"abcdh"]
        assert "graft keeps" in correct(page, ("middle", "e"), "is inside", ("coarse", "g"))
        assert not correct(page, ("fine", "h"), "is inside", ("coarse", "g"))
        constraints = page.save("#corrections button", "Download constraints.tsv")
    again = ["--constraints", constraints, "-o", tmp_path / "graft", "--force"]
    cellarbor("graft", fine, "--atlas", tmp_path / "atlas", *again)
    assert ("coarse", "g") in ancestors(tmp_path / "graft")["fine", "h"]


def test_an_atlas_shows_its_leaves_and_doubts(browser, tmp_path):
    parts = with_swaps(make_cells())
    cellarbor("atlas", *save(parts, tmp_path), "--label-key", "type", "-o", tmp_path / "out")
    cells = pd.read_csv(tmp_path / "out/labels.tsv", sep="\t")
    with Page(browser, tmp_path / "out") as page:
        assert page.texts(".totals dd")[-2] == str(sum(cells["doubted"] == "yes"))
        doubted = cells[cells["doubted"] == "yes"].groupby(["harmonized", "batch"])["best_label"]
        texts = [text for text in page.texts("#concerns li") if text.startswith("Mislabelled")]
        assert texts
        for text in texts:
            name, batch, count, likeliest = re.match(
                r"Mislabelled(\w+) .* in (\w+) is .* for (\d+) cells .* resemble “(\w+)”", text
            ).groups()
            found = doubted.get_group((name, batch))
            assert len(found) == int(count) and likeliest in found.mode().to_list()
        page.click(".rows .name", "ab")
        shares = cells["leaf"][cells["label"] == "ab"].value_counts(normalize=True)
        shown = dict(re.findall(r"(\w) \((\d+)%\)", page.texts("aside h4 + .remark")[0]))
        assert {k: int(v) for k, v in shown.items()} == pytest.approx(dict(100 * shares), abs=0.51)
        page.choose("#map select", "Likeliest leaf")
        assert {*page.texts("#map .frame:first-child g.pointing text")} == {*cells["leaf"]}
        page.choose("#map select", "Doubt about the label")


def test_levels_of_one_study_count_each_cell_once(browser, tmp_path):
    fine = make_cells(cells_a_leaf=30)["fine"]
    fine.obs["top"] = np.where(fine.obs["type"].isin([*"abcd"]), "abcd", "rest")
    files = save({"fine": fine}, tmp_path)
    cellarbor("harmonize", *files, "--label-key", "top,type", "-o", tmp_path / "out")
    with Page(browser, tmp_path / "out") as page:
        assert page.texts(".totals dd")[0] == "240"
        assert "own levels" in correct(page, ("fine", "a"), "is inside", ("fine", "rest"))


def test_a_grown_tree_has_no_support(browser, tmp_path):
    harmonize(save(make_cells(cells_a_leaf=30), tmp_path), tmp_path / "out", *GROW)
    with Page(browser, tmp_path / "out") as page:
        assert "Support" not in page.texts(".heading span")
        assert page.heat("transport")["g", "g"] > 90


def test_two_thousand_labels(browser, tmp_path):
    random = np.random.default_rng(0)
    types = np.tile(np.repeat(np.arange(500), 3), 4)
    obs = {"type": [f"type {n}" for n in types], "study": np.repeat([*"wxyz"], 1500)}
    cells = anndata.AnnData(obs=pd.DataFrame(obs, index=map(str, range(6000))))
    cells.obsm["X"] = random.normal(0, 5, (500, 16))[types] + random.normal(0, 1, (6000, 16))
    files = save({"all": cells}, tmp_path)
    harmonize(files, tmp_path / "out", "--batch-key", "study", "--embedding", "X", "--no-lineages")
    assert (tmp_path / "out/report.html").stat().st_size < 2e6
    with Page(browser, tmp_path / "out") as page:
        page.click(".rows .more")
        assert len(page.texts(".rows .name")) == int(page.texts(".totals dd")[2]) > 450
        page.choose("#transport [aria-label=Rows]", "481 to 500")
        assert len({row for row, _ in page.heat("transport")}) == 20
        assert "no genes" in page.texts("aside")[0]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A model that has not seen "h", whose markers it has no use for, and a query's labels."""
    folder = tmp_path_factory.mktemp("labelled")
    cells = make_cells({"fine": [*"abcdefgh"]}, cells_a_leaf=140)["fine"]
    is_new = (cells.obs["type"] == "h").to_numpy()
    random = np.random.default_rng(1)
    counts = cells.X.toarray()
    counts[:, -3:] = random.poisson(200 * is_new[:, None], (len(is_new), 3))
    counts[8, -3:] = 1
    cells.X = sparse.csr_matrix(counts)
    cells.var_names = [*cells.var_names[:-3], "<i>new1", "new2", "new3"]
    cells.obs["type"] = cells.obs["type"].replace(ODD)
    cells.obs["donor"] = random.choice([STUDY, "other"], len(is_new))
    is_query = np.arange(len(is_new)) // 8 % 2 == 0
    reference = cells[~is_query & ~is_new].copy()
    query = cells[is_query, 60:].copy()
    query.X = sparse.csr_matrix(np.log1p(query.X.toarray() / query.X.sum(1).A * 1e4))
    save({"reference": reference, "query": query}, folder)
    train(folder, "model.h5")
    annotate(folder, folder / "out", "--threads", 2)
    return folder


def train(folder, model, *options):
    common = ["--label-key", "type", "--genes-per-type", 30, "-o", folder / model]
    cellarbor("train", folder / "reference.h5ad", *common, *options)


def annotate(folder, out, *options, query="query.h5ad", model="model.h5", **how):
    keys = ["--truth-key", "type", "--sample-key", "donor"]
    cellarbor(
        "annotate", folder / query, "--model", folder / model, *keys, "-o", out, *options, **how
    )


def test_labels_are_those_of_the_tables(browser, labelled):
    cells = anndata.read_h5ad(labelled / "out/cells.h5ad")
    obs = cells.obs.astype({"label": str})
    truth = anndata.read_h5ad(labelled / "query.h5ad").obs
    with Page(browser, labelled / "out") as page:
        rows = page.rows("#composition tbody tr")
        assert {row[0]: int(row[1]) for row in rows} == Counter(obs["label"])
        assert {row[0]: int(row[3].strip("<>%")) for row in rows} == pytest.approx(
            dict(100 * obs.groupby("label")["confidence"].mean()), abs=1.01
        )
        assert {STUDY, SCRIPT, "unknown"} <= {*page.save_svg("#composition")}
        label, share = page.tip("#composition .stage rect")
        in_donor = obs["label"][(truth["donor"] == share.split(" of ")[1]).to_numpy()]
        assert share.startswith(f"{sum(in_donor == label)} cells")

        page.choose("#truth select", "Cells")
        assert page.heat("truth") == Counter(zip(truth["type"], obs["label"], strict=True))
        votes = pd.DataFrame(
            cells.obsm["probabilities"], columns=cells.uns["probabilities_columns"]
        )
        means = 100 * votes.groupby(obs["label"].to_numpy()).mean().stack()
        assert page.heat("votes") == pytest.approx(dict(means[means >= 2]), abs=0.6)
        assert page.tip("#confidence .frame:last-child svg")[0].startswith("Novelty near")

        (genes,) = json.loads((labelled / "out/run.json").read_text())["model_genes"]
        assert page.rows("#genes tbody tr")[0][1:] == [
            f"{genes['measured']} of {genes['screened']}",
            "240 of 300",
        ]
        lacking = ", ".join(row[1] for row in page.rows("#genes tbody tr")[1:]).split(", ")
        assert all(int(gene.removeprefix("gene")) < 60 for gene in lacking)
        table = page.save_table("#map button", "Save coordinates")
        assert [unguarded(row["label"]) for row in table] == list(obs["label"])
        assert len(page.work_every_control()) >= 25


def test_a_new_type_is_a_group_with_markers_that_the_model_lacks(browser, labelled):
    with Page(browser, labelled / "out") as page:
        (facts,) = page.rows("#unknown .facts")
        assert 60 <= int(facts[1]) <= 75
        assert facts[-1] == f"{IMAGE} (100%)"
        markers = [text.rstrip("0123456789.")[:6] for text in page.texts("#unknown .gene")]
        assert sorted(markers[:3]) == ["<i>new", "new", "new"]
        assert page.texts("#concerns li")[0].startswith("Unknownnew1")
        run = json.loads((labelled / "out/run.json").read_text())
        (verdict,) = run["verdicts"]
        assert page.texts("main h2")[0] == "Does the model fit?"
        assert page.rows("#verdicts tbody tr")[0][1:3] == [
            verdict["verdict"],
            str(verdict["cells"]),
        ]


def test_labels_give_the_same_page_on_any_ranks_threads_and_memory(labelled, tmp_path):
    annotate(labelled, tmp_path, "--threads", 1, "--memory", 1e-6, ranks=2)
    assert (tmp_path / "report.html").read_bytes() == (labelled / "out/report.html").read_bytes()


def test_a_swarm_shows_its_members_on_a_query_by_columns(browser, labelled, tmp_path):
    train(labelled, "swarm.h5", "--method", "swarm", "--members", 6, "--epochs", 3)
    query = anndata.read_h5ad(labelled / "query.h5ad")
    query.X = query.X.tocsc()
    annotate(labelled, tmp_path / "out", query=save({"q": query}, tmp_path)[0], model="swarm.h5")
    types = json.loads(cellarbor("inspect", labelled / "swarm.h5", "--json").stdout)["types"]
    with Page(browser, tmp_path / "out") as page:
        assert len(page.texts("#unknown .gene")) > 3
        entries = "unpackEntries(JSON.parse(one('#data', null).textContent).members.ballots)"
        ballots = pd.DataFrame(browser.run(entries)).pivot(index="row", columns="column")
        # The members agree on known cells, and less on those of the new type.
        assert ballots.shape == (8, 6) and ballots[1:].min(axis=None) > 0.8
        assert ballots.iloc[0].mean() < ballots[1:].mean(axis=1).min()
        page.choose("#votes [aria-label=Members]", "Weights in the model")
        member, weight = page.tip("#votes .frame:last-child svg > g")
        number, label = re.fullmatch(r"Member (\d) on (.*)", member).groups()
        (votes,) = (own["votes"] for own in types if own["label"] == label)
        assert float(weight.split()[1]) == pytest.approx(6 * votes[int(number) - 1], abs=0.006)


def test_files_with_few_genes_are_one_concern(browser, labelled, tmp_path):
    query = anndata.read_h5ad(labelled / "query.h5ad")[:40]
    files = save({f"q{step}": query[:, ::step].copy() for step in (2, 3, 4)}, tmp_path)
    cellarbor("annotate", *files, "--model", labelled / "model.h5", "-o", tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text())["model_genes"]
    shares = sorted(int(100 * file["measured"] / file["screened"] + 0.5) for file in record)
    with Page(browser, tmp_path / "out") as page:
        (text,) = [text for text in page.texts("#concerns li") if "that the model uses" in text]
        assert "3 files" in text and f"{shares[0]}% to {shares[-1]}%" in text


@pytest.mark.parametrize("cells", [1, 5])
def test_a_tiny_query(browser, labelled, tmp_path, cells):
    query = anndata.read_h5ad(labelled / "query.h5ad")[:cells].copy()
    annotate(labelled, tmp_path / "out", query=save({"q": query}, tmp_path)[0])
    with Page(browser, tmp_path / "out") as page:
        assert page.texts("h1")[0].startswith(f"Labels for {cells} cell")
        assert len(page.texts("#map")) == (cells > 1)


@pytest.mark.parametrize("how", ["folds", "query"])
def test_an_evaluation_shows_its_confusion(browser, labelled, tmp_path, how):
    options = ["--folds", 2] if how == "folds" else ["--query", labelled / "query.h5ad"]
    common = ["--label-key", "type", "--json", "-o", tmp_path]
    scores = json.loads(
        cellarbor("evaluate", labelled / "reference.h5ad", *common, *options).stdout
    )
    names = [own["label"] for own in scores["types"]]
    counts = pd.DataFrame(scores["confusion"], names, names).stack()
    with Page(browser, tmp_path) as page:
        assert page.texts(".totals dd")[0] == f"{scores['accuracy']:.1%}"
        page.choose("#truth select", "Cells")
        assert page.heat("truth") == dict(counts[counts > 0])
        assert sum(int(row[1]) for row in page.rows("#composition tbody tr")) == scores["cells"]
        mistaken = [text for text in page.texts("#concerns li") if text.startswith("Mistaken")]
        assert [IMAGE in text for text in mistaken] == [True] * (how == "query")
        assert {"right"} <= {*page.save_svg("#map .frame:last-child")}
