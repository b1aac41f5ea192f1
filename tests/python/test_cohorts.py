"""`annotate` on many samples: their own columns, and their counts by type."""

import json
import shutil
import subprocess
from collections import Counter

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import BUILD, cellarbor, read_table
from studies import as_list
from studies import save as save_study
from test_harmonize import make_cells, save

CELLS = 12


@pytest.fixture(scope="module")
def parts():
    return make_cells(cells_a_leaf=30)


@pytest.fixture(scope="module")
def model(parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    files = save(parts, folder)
    cellarbor("atlas", *files, "--label-key", "type", "--embedding", "X_true", "-o", folder / "a")
    return folder / "a/model.h5"


def sample(parts, path, first=0, **columns):
    cells = parts["fine"][first : first + CELLS]
    obs = pd.DataFrame(columns, index=cells.obs_names)
    path.parent.mkdir(exist_ok=True)
    anndata.AnnData(cells.X, obs=obs, var=cells.var).write_h5ad(path)
    return path


def annotate(model, out, *arguments, **how):
    done = cellarbor("annotate", *arguments, "--model", model, "-o", out, **how)
    return done.stderr if how.get("status") else anndata.read_h5ad(out / "cells.h5ad").obs


def cycle(*values, dtype=None):
    return pd.array([values[n % len(values)] for n in range(CELLS)], dtype=dtype or object)


def ordered(*categories):
    return pd.Categorical(cycle(*categories), categories, ordered=True)


TYPED = {
    "names": [f"γδ {n}" for n in range(CELLS)],
    "kinds": pd.Categorical(cycle("b", None, "", "=1"), ["unused", "b", "=1", ""]),
    "stage": ordered("late", "early"),
    "dose": ordered(10, 2),
    "hours": pd.Categorical([0.5, 1e-9] * (CELLS // 2)),
    "treated": pd.Categorical([True, False] * (CELLS // 2)),
    "flag": np.arange(CELLS) % 3 == 0,
    "maybe": cycle(True, None, False, dtype="boolean"),
    "some": cycle(-5, None, dtype="Int16"),
    "small": np.arange(CELLS, dtype=np.uint8) + 200,
    "huge": np.full(CELLS, 2**64 - 1, np.uint64),
    "exact": np.arange(CELLS) + 2**60,
    "single": np.array([0.1, np.nan, np.inf] * (CELLS // 3), np.float32),
    "double": np.full(CELLS, 1 / 3),
}


@pytest.mark.parametrize(("files", "ranks"), [(1, 0), (2, 2)])
def test_columns_keep_their_types(parts, model, tmp_path, files, ranks):
    paths = [sample(parts, tmp_path / f"{n}.h5ad", 50 - 50 * n, **TYPED) for n in range(files)]
    found = annotate(model, tmp_path / "out", *paths, ranks=ranks)
    expected = pd.concat(anndata.read_h5ad(path).obs for path in paths)
    pd.testing.assert_frame_equal(found[list(TYPED)], expected)
    assert not set(TYPED) & set(read_table(tmp_path / "out/labels.tsv")[0])


def test_columns_that_a_file_lacks_are_missing_there(parts, model, tmp_path):
    paths = [sample(parts, tmp_path / "a.h5ad", 40), sample(parts, tmp_path / "b.h5ad", **TYPED)]
    found = annotate(model, tmp_path / "out", *paths)
    given = anndata.read_h5ad(paths[1]).obs
    for name in TYPED:
        assert as_list(found[name].array) == [None] * CELLS + as_list(given[name].array), name
    assert [str(found[name].dtype) for name in ("flag", "small")] == ["boolean", "UInt8"]
    assert found["dose"].dtype == given["dose"].dtype
    assert list(found["file"]) == [str(path) for path in paths for _ in range(CELLS)]


def test_types_that_differ_between_files_lose_no_value(parts, model, tmp_path):
    def full(value, dtype=None):
        return np.full(CELLS, value, dtype)

    cases = {  # the two files' values, then the type and values of the result
        "widths": (full(-1, np.int8), full(200, np.uint8), "int64", [-1, 200]),
        "real": (full(3), full(0.5, np.float32), "float64", [3, 0.5]),
        "long": (full(2**60 + 1), full(0.5), "category", [str(2**60 + 1), "0.5"]),
        "signs": (full(2**63, np.uint64), full(-1), "category", [str(2**63), "-1"]),
        "flags": (full(True), full(1), "category", ["True", "1"]),
        "words": (full(7), full("seven"), "category", ["7", "seven"]),
        "subset": (ordered("c"), ordered("a", "b", "c"), "category", ["c", "a"]),
        "crossed": (ordered("a", "b"), ordered("b", "a"), "category", ["a", "b"]),
    }
    paths = [
        sample(parts, tmp_path / f"{n}.h5ad", 20 * n, **{k: case[n] for k, case in cases.items()})
        for n in range(2)
    ]
    found = annotate(model, tmp_path / "out", *paths)
    for name, (*_, dtype, expected) in cases.items():
        assert (str(found[name].dtype), list(found[name][::CELLS])) == (dtype, expected), name
    assert found["subset"].dtype == ordered("a", "b", "c").dtype
    assert not found["crossed"].cat.ordered


def test_taken_names_are_changed(parts, model, tmp_path):
    names = ["label", "input_label", "cell", "batch", "level1", "T_NK", "slash"]
    path = sample(
        parts, tmp_path / "a.h5ad", **{n: np.full(CELLS, at) for at, n in enumerate(names)}
    )
    with h5py.File(path, "r+") as file:
        file["obs"].move("slash", "T/NK")
        file["obs/pairs"] = np.zeros(CELLS, complex)
        file["obs"].attrs["column-order"] = [*names[:-1], "T/NK", "pairs"]
    found = annotate(model, tmp_path / "out", path)
    carried = json.loads((tmp_path / "out/run.json").read_text())["carried"]
    assert [found[carried[name]].iloc[0] for name in [*names[:-1], "T/NK"]] == list(range(7))
    assert (carried["batch"], carried["input_label"]) == ("input_batch", "input_label")
    assert found["label"].iloc[0] == "a"

    assert "T_NK" not in annotate(model, tmp_path / "none", path, "--carry", "none")
    some = annotate(model, tmp_path / "some", path, "--carry", "T_NK,label")
    assert list(some)[-2:] == ["T_NK", "input_label"] and "input_cell" not in some
    assert "'labl'" in annotate(model, tmp_path / "no", path, "--carry", "labl", status=1)


def test_a_tables_columns_get_the_types_that_they_spell(parts, model, tmp_path):
    path = sample(parts, tmp_path / "a.h5ad")
    rows = [
        f"cell{n},{n or 'NA'},{n / 4},{str(n > 3).upper()},00{n},{n}E1" for n in range(CELLS - 1)
    ]
    (tmp_path / "obs.csv").write_text("\n".join(["barcode,genes,mito,kept,donor,well", *rows]))
    found = annotate(model, tmp_path / "out", path, "--obs", tmp_path / "obs.csv")
    found = found[["genes", "mito", "kept", "donor", "well"]]
    assert list(map(str, found.dtypes)) == ["Int64", "float64", "boolean", "category", "category"]
    assert as_list(found.iloc[5]) == [5, 1.25, True, "005", "5E1"]
    assert found.iloc[-1].isna().all() and pd.isna(found["genes"].iloc[0])


@pytest.mark.parametrize("key", [None, "--batch-key", "--sample-key"])
@pytest.mark.filterwarnings("ignore:Observation names")
def test_counts_agree_with_the_cells(parts, model, tmp_path, key):
    mixed = parts["fine"].copy()
    mixed.X = mixed.X + mixed.X[::-1].multiply(np.arange(mixed.n_obs)[:, None] % 4 == 0)
    mixed.obs["donor"] = [("-x", "007", None)[n % 3] for n in range(mixed.n_obs)]
    paths = [save_study(mixed[n * 60 :][:60].copy(), tmp_path / f"s{n}.h5ad") for n in (3, 0, 1)]
    options = [key, "donor"] if key else []
    obs = annotate(model, tmp_path / "out", *paths, "--sure", 0.999, *options)
    samples = [name or "" for name in as_list(obs["donor" if key else "batch"])]
    rows = read_table(tmp_path / "out/counts.tsv")
    for row in rows:
        row["sample"] = row["sample"].removeprefix("'")
    assert list(dict.fromkeys(row["sample"] for row in rows)) == list(dict.fromkeys(samples))
    assert "unknown" in set(obs["label"])
    for level in "123":
        own = {(r["sample"], r["label"]): r for r in rows if r["level"] == level}
        expected = Counter(zip(samples, obs[f"level{level}"], strict=True))
        assert Counter({k: int(row["cells"]) for k, row in own.items()}) == expected
        assert len(own) == len(set(samples)) * len({label for _, label in own})
        for (name, _), row in own.items():
            assert float(row["share"]) == pytest.approx(
                int(row["cells"]) / samples.count(name), 1e-5
            )
    best = Counter({k: int(row["best_cells"]) for k, row in own.items()})
    assert best == Counter(zip(samples, obs["best_label"], strict=True))


def test_more_files_than_the_soft_limit_allows(parts, model, tmp_path):
    first = sample(parts, tmp_path / "s.h5ad")
    paths = [shutil.copy(first, tmp_path / f"s{n}.h5ad") for n in range(100)]
    command = ["prlimit", "--nofile=64:", BUILD / "cellarbor", "annotate", *paths, "--model", model]
    done = subprocess.run([*command, "-o", tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 0 and len(done.stderr.splitlines()) < 20, done.stderr
    rows = [row for row in read_table(tmp_path / "out/counts.tsv") if row["level"] == "1"]
    assert sum(int(row["cells"]) for row in rows) == 100 * CELLS
    assert len({row["sample"] for row in rows}) == 100
