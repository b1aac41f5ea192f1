"""Every layout of h5ad, against what anndata reads from it."""

import csv
import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import OUTSIDE, cellarbor, needs_outside
from scipy import sparse
from studies import as_list, assert_values, counts, gene_names, normalized, read, save, study

LAYOUTS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.asarray}
FORMATS = OUTSIDE / "data" / "formats"


def inspect(*arguments, ranks=0):
    return json.loads(cellarbor("inspect", *arguments, "--json", ranks=ranks).stdout)


def store_again(path, name, dtype=None, **options):
    with h5py.File(path, "r+") as file:
        values, attributes = file[name][()], dict(file[name].attrs)
        del file[name]
        file.create_dataset(name, data=values, dtype=dtype, **options).attrs.update(attributes)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"compression": "gzip"},
        {"compression": "lzf"},
        {"compression": "gzip", "shuffle": True, "dtype": "f8"},
        {"compression": "lzf", "shuffle": True, "dtype": "i2"},
        {"shuffle": True, "dtype": "u4"},
        {"compression": "gzip", "fletcher32": True},
        {"chunks": True, "dtype": "u8"},
        {"dtype": "i8"},
        {"dtype": ">f4"},
        {"dtype": "f2", "compression": "lzf"},
    ],
    ids=str,
)
def test_storage(tmp_path, layout, storage):
    values = counts(700, 130)
    path = save(study(values, layout=LAYOUTS[layout]), tmp_path / "a.h5ad")
    store_again(path, "X" if layout == "dense" else "X/data", **storage)
    assert_values(read(path), normalized(values))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "i8", "u8", ">i4"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_index_widths(tmp_path, dtype, compression):
    path = save(study(counts()), tmp_path / "a.h5ad")
    store_again(path, "X/indices", dtype, compression=compression)
    store_again(path, "X/indptr", "u8", compression=compression)
    assert_values(read(path), normalized(counts()))


def test_chunks_that_skip_their_filter_or_were_never_written(tmp_path):
    values = counts(40, 16)
    values[8:16] = 0
    path = save(study(values, layout=np.asarray), tmp_path / "a.h5ad")
    for written in ([0, 8, 16, 24, 32], [0, 16, 24, 32]):
        with h5py.File(path, "r+") as file:
            del file["X"]
            x = file.create_dataset("X", (40, 16), "f4", chunks=(8, 16), compression="gzip")
            for row in written[1:]:
                x[row : row + 8] = values[row : row + 8]
            x.id.write_direct_chunk((0, 0), values[:8].tobytes(), filter_mask=1)
        assert_values(read(path), normalized(values))


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_unsorted_and_repeated_indices_and_stored_zeros(tmp_path, layout):
    random = np.random.default_rng(1)
    lines, width = (300, 40) if layout == "csr" else (40, 300)
    indptr = np.r_[0, random.integers(0, 60, lines).cumsum()]
    data = random.integers(0, 5, indptr[-1]).astype("f4")
    matrix = LAYOUTS[layout]((data, random.integers(0, width, len(data)), indptr), (300, 40))
    path = save(study(matrix, layout=lambda x: x), tmp_path / "a.h5ad")
    with h5py.File(path) as file:
        assert len(file["X/data"]) == len(data)
    assert_values(read(path), normalized(matrix.toarray()))
    assert inspect(path)["nonzeros"] == np.count_nonzero(matrix.toarray())


@pytest.mark.parametrize("ranks", [0, 3])
def test_slabs_span_files_and_ranks(tmp_path, ranks):
    parts = [counts(cells, 30, seed=cells) for cells in (5, 9000, 100, 8700, 1, 256, 8500)]
    layouts = [*LAYOUTS.values()] * 3
    paths = [
        save(study(part, layout=layouts[at]), tmp_path / f"a:{at}.h5ad", compression="gzip")
        for at, part in enumerate(parts)
    ]
    assert_values(read(*paths, ranks=ranks), normalized(np.vstack(parts)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_more_values_than_one_read_takes(tmp_path, layout):
    values = (np.arange(2100 * 2201, dtype="f4").reshape(2100, 2201) % 97).clip(1)
    path = save(study(values, layout=LAYOUTS[layout]), tmp_path / "a.h5ad")
    if layout == "csr":
        store_again(path, "X/data", chunks=(values.size,), compression="lzf")
    assert_values(read(path), np.log1p(1e4 * values / values.sum(1, keepdims=True)))


COLUMNS = {
    "text": (["b", "γδ T", "T/NK", "b"], ["b", "γδ T", "T/NK", "b"]),
    "T/NK": (["NULL", "inf", "", "root"], ["NULL", "inf", None, "root"]),
    "nullable": (pd.array(["x", None, "y", "x"], "string"), ["x", None, "y", "x"]),
    "unused": (pd.Categorical(["z", None, "a", "z"], ["q", "z", "a"]), ["z", None, "a", "z"]),
    "numbered": (pd.Categorical([7, 3, None, 7], [7, 3]), ["7", "3", None, "7"]),
    "real_categories": (pd.Categorical([0.5, 2.0, 0.5, 0.1]), ["0.5", "2", "0.5", "0.1"]),
    "integers": ([2**60 + 1, -1, 0, 2**60], [str(2**60 + 1), "-1", "0", str(2**60)]),
    "some_integers": (pd.array([1, None, 2, 1], "Int32"), ["1", None, "2", "1"]),
    "flags": ([True, False, True, True], ["True", "False", "True", "True"]),
    "some_flags": (pd.array([True, None, False, True]), ["True", None, "False", "True"]),
    "reals": (np.float32([1, np.nan, 0.1, 2.5]), ["1", None, "0.1", "2.5"]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", COLUMNS)
def test_columns_of_every_type(tmp_path, name):
    stored, expected = COLUMNS[name]
    path = save(study(counts(4), column=stored), tmp_path / "a.h5ad", compression="lzf")
    with h5py.File(path, "r+") as file:
        file["obs"].move("column", name)
        file["obs"].attrs["column-order"] = [name]
    cells = read(path, label_key=name, batch_key=name)
    assert as_list(cells.obs["label"]) == as_list(cells.obs["batch"]) == expected


def test_strings_of_fixed_length(tmp_path):
    path = save(study(counts(3), label=["a", "b", "c"]), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        del file["obs/label"]
        file["obs/label"] = np.array([b"full", "γδ".encode(), "né".encode("latin-1")], "S4")
    assert list(read(path, label_key="label").obs["label"]) == ["full", "γδ", "né"]


def test_layout_up_to_anndata_06(tmp_path):
    values, path = counts(3, 4) + 1, tmp_path / "old.h5ad"
    matrix = sparse.csc_matrix(values)
    with h5py.File(path, "w") as file:
        file["X"] = -values[:, :2]
        rows = [(b"a", 1), (b"b", -1), (b"c", 0)]
        file["obs"] = np.array(rows, [("index", "S1"), ("type", "i1")])
        file["uns/type_categories"] = np.array([b"B", b"T"])
        file["var"] = np.array([(b"A",), (b"B",)], [("index", "S1")])
        file["raw.var"] = np.array([(b"A",), (b"B",), (b"C",), (b"D",)], [("index", "S1")])
        file["obsm"] = np.array([(row,) for row in values], [("X_pca", "f8", (4,))])
        for part in ("data", "indices", "indptr"):
            file[f"raw.X/{part}"] = getattr(matrix, part)
        file["raw.X"].attrs.update(h5sparse_format="csc", h5sparse_shape=matrix.shape)
    cells = read(path, label_key="type")
    assert (list(cells.obs_names), as_list(cells.obs["label"])) == (list("abc"), ["T", None, "B"])
    assert_values(cells, normalized(values))
    assert_values(read(path, embedding="X_pca"), values)


def test_categories_of_anndata_07(tmp_path):
    path = save(study(counts(3), type=[0, 0, 0]), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["obs/type"][:] = [1, -1, 0]
        file["obs/__categories/type"] = np.array(["B", "T"], h5py.string_dtype())
        file["obs/type"].attrs["categories"] = file["obs/__categories/type"].ref
    assert as_list(read(path, label_key="type").obs["label"]) == ["T", None, "B"]


@pytest.mark.parametrize(
    ("x", "others", "chosen"),
    [
        ("log", ["raw", "counts"], "X"),
        ("scaled", ["raw"], "raw"),
        ("scaled", ["raw", "counts"], "counts"),
        ("absent", ["spliced", "UMI_counts"], "UMI_counts"),
        ("cut", ["raw", "counts"], "raw"),
        ("cut", ["counts"], "X"),
    ],
)
def test_choice_of_layer(tmp_path, capfd, x, others, chosen):
    values = counts()
    cells = study(values)
    if "raw" in others:
        cells.raw = cells.copy()
    cells.layers.update({name: values for name in others if name != "raw"})
    cells.X = {"scaled": values - 1, "absent": None}.get(x, normalized(values))
    cells = cells[:, :20].copy() if x == "cut" else cells
    found = read(save(cells, tmp_path / "a.h5ad"))
    assert found.uns["run"]["files"][0]["layer"] == chosen
    assert (f"reading '{chosen}'" in capfd.readouterr().err) == (chosen != "X")
    assert_values(found, normalized(values[:, :20] if (x, chosen) == ("cut", "X") else values))


def test_no_usable_layer(tmp_path):
    cells = study(counts() - 1)
    path = save(cells, tmp_path / "a.h5ad")
    with pytest.raises(RuntimeError, match=r"a\.h5ad: X .*scaled.*in raw or in a layer would do"):
        read(path)
    with pytest.raises(RuntimeError, match="'X' has negative values"):
        read(path, layer="X")
    cells.layers["spliced"] = counts()
    with pytest.raises(RuntimeError, match="give --layer spliced"):
        read(save(cells, path))
    with pytest.raises(RuntimeError, match="no layer 'splice'; it has 'X', 'spliced'"):
        read(path, layer="splice")
    assert_values(read(path, layer="spliced"), normalized(counts()))


@pytest.mark.parametrize("ranks", [0, 3])
def test_embedding_needs_no_genes(tmp_path, ranks):
    parts = [np.random.default_rng(cells).normal(size=(cells, 5)) for cells in (100, 600, 200)]
    files = [anndata.AnnData(obs=study(parts[0]).obs), study(parts[1][:, :0]), study(parts[2])]
    for cells, part in zip(files, parts, strict=True):
        cells.obsm["X_mine"] = part
    paths = [save(cells, tmp_path / f"{at}.h5ad") for at, cells in enumerate(files)]
    assert_values(read(*paths, embedding="X_mine", ranks=ranks), np.vstack(parts))
    with pytest.raises(RuntimeError, match="no embedding 'X_pca'; it has 'X_mine'"):
        read(*paths, embedding="X_pca", ranks=ranks)
    for rows, message in [(parts[2][:, :4], "has 4 columns"), (parts[2] * np.nan, "is NaN")]:
        files[2].obsm["X_mine"] = rows
        save(files[2], paths[2])
        with pytest.raises(RuntimeError, match=rf"2\.h5ad: 'X_mine' {message}"):
            read(*paths, embedding="X_mine", ranks=ranks)


@pytest.mark.parametrize("differ_in", ["pattern", "values", "labels", "embedding"])
def test_numbers_depend_on_contents_alone(tmp_path, differ_in):
    def numbers(order, names):
        paths = []
        for at in order:
            seed = at if differ_in in ("pattern", "values") else 0
            kinds = np.arange(50) % (2 + at * (differ_in == "labels"))
            values = counts(50, seed=seed) + (differ_in == "values")
            cells = study(values, label=[names[kind] for kind in kinds])
            if differ_in == "embedding":
                cells.X, cells.obsm["e"] = None, counts(50, 3, seed=at)
            paths.append(save(cells, tmp_path / f"{names[at]}.h5ad"))
        options = {"embedding": "e"} if differ_in == "embedding" else {}
        firsts = read(*paths, label_key="label", **options).obs["number"][::50]
        return dict(zip(order, firsts, strict=True))

    assert numbers([0, 1, 2, 3], "abcde") == numbers([3, 1, 0, 2], "zyxwv")


def test_files_as_batches_with_their_own_label_columns(tmp_path):
    one = save(study(counts(2), type=["B", "T"]), tmp_path / "one" / "cells.h5ad")
    two = save(study(counts(3), kind=["T", "T", "NK"]), tmp_path / "two" / "cells.h5ad")
    three = save(study(counts(1), type=["B"]), tmp_path / "v1.2.h5ad")
    obs = read(one, f"{two}:kind", three, label_key="type").obs
    assert list(obs["batch"]) == [str(one)] * 2 + [str(two)] * 3 + ["v1.2"]
    assert list(obs["label"]) == ["B", "T", "T", "T", "NK", "B"]
    with pytest.raises(RuntimeError, match=r"two/cells\.h5ad: .*no column 'type'; it has 'kind'"):
        read(one, two, label_key="type")
    (tmp_path / "link.h5ad").symlink_to(one)
    with pytest.raises(RuntimeError, match="given twice"):
        read(one, two, tmp_path / "link.h5ad")


def test_inspect(tmp_path):
    values = np.random.default_rng(0).normal(size=(900, 7)).astype("f4")
    cells = study(values, type=pd.Categorical(["B", "T", None] * 300), depth=values[:, 0])
    cells.layers["counts"], cells.obsm["X_pca"] = counts(900, 7), values
    path = save(cells, tmp_path / "a.h5ad")
    found = inspect(path, "--layer", "X")
    assert found == inspect(path, "--layer", "X", ranks=3)
    assert (found["cells"], found["genes"], found["nonzeros"]) == (900, 7, 6300)
    assert found["sum"] == pytest.approx(values.sum(dtype="f8"), abs=1e-8)
    assert (found["layers"], found["embeddings"]) == (["X", "counts"], ["X_pca"])
    assert (found["values"][0]["kind"], found["first_genes"]) == ("scaled", gene_names(4))
    columns = [(column["name"], column["values"], column["missing"]) for column in found["obs"]]
    assert columns == [("type", 2, 300), ("depth", len(set(values[:, 0])), 0)]
    text = cellarbor("inspect", path).stdout
    assert "matrix: counts (dense), as X" in text
    assert "type: 2 values ('B', 'T'), missing for 300 cells" in text


@needs_outside
@pytest.mark.parametrize("ranks", [0, 3])
def test_public_samples(ranks):
    with open(FORMATS / "expected.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        found = inspect(FORMATS / row["file"], "--layer", "X", ranks=ranks)
        assert all(found[key] == int(row[key]) for key in ("cells", "genes", "nonzeros")), row
        assert found["sum"] == pytest.approx(float(row["sum"]), rel=1e-7, abs=1e-4)
