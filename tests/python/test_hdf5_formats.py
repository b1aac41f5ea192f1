"""h5mu, SCope's loom, SeuratDisk's h5ad, and the ways in which HDF5 may store them."""

import json

import anndata
import h5py
import hdf5plugin
import mudata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor
from sample_files import loom, table_of
from scipy import sparse
from studies import as_list, assert_values, counts, normalized, read, save, study

pytestmark = pytest.mark.filterwarnings("ignore")

FILTERS = {
    "zstd": hdf5plugin.Zstd(),
    "zstd, shuffled": {**hdf5plugin.Zstd(19), "shuffle": True},
    "zstd, with checksums": {**hdf5plugin.Zstd(), "fletcher32": True},
    "lzf": {"compression": "lzf"},
    **{f"Blosc, {x}": hdf5plugin.Blosc(x) for x in ("blosclz", "lz4", "snappy", "zlib")},
    "Blosc, bits": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
}
LABELS = ["γδ T", "B", "T/NK"] * 200


def inspect(*arguments):
    return json.loads(cellarbor("inspect", *arguments, "--json", "--threads", 1).stdout)


def packed(path, options, layout=sparse.csr_matrix, libver=None):
    """Every array goes through the filter: values, codes, and text of both kinds."""
    cells = study(counts(600, 30), layout=layout, type=pd.Categorical(LABELS))
    cells.obsm["pca"] = counts(600, 5)
    with h5py.File(path, "w", libver=libver) as file:
        anndata.io.write_elem(file, "/", cells)
        names = []
        file.visit(names.append)
        for name in [name for name in names if getattr(file[name], "shape", None)]:
            values, own = file.pop(name)[()], dict(options)
            if values.dtype == object and (name.startswith("var") or "fletcher32" in own):
                values = values.astype("S")
            elif values.dtype == object and own["compression"] == hdf5plugin.BLOSC_ID:
                values = values.astype("S")  # Its plug-in crashes on text of variable length.
            chunks = tuple(min(250, extent) for extent in values.shape)
            file.create_dataset(name, data=values, chunks=chunks, **own)
    return path


@pytest.mark.parametrize(
    ("name", "ranks"), [*((name, 0) for name in FILTERS), ("zstd", 2), ("Blosc, lz4", 2)]
)
def test_filters(tmp_path, name, ranks):
    layouts = [sparse.csr_matrix, sparse.csc_matrix, np.asarray]
    paths = [packed(tmp_path / f"{at}.h5ad", FILTERS[name], x) for at, x in enumerate(layouts)]
    found = read(*paths, label_key="type", ranks=ranks)
    assert_values(found, np.tile(normalized(counts(600, 30)), (3, 1)))
    assert list(found.obs["label"]) == LABELS * 3
    assert list(found.obs["cell"]) == [f"c{cell}" for cell in range(600)] * 3
    assert_values(read(paths[0], embedding="pca"), counts(600, 5))


@pytest.mark.parametrize("name", ["zstd", "Blosc, lz4", "lzf"])
@pytest.mark.parametrize("array", ["X/data", "obs/type/codes"])
def test_damaged_chunks(tmp_path, name, array):
    """A chunk that is cut, one that is sound but short, and one that unpacks to far more."""
    path = packed(tmp_path / "a.h5ad", FILTERS[name])
    with h5py.File(path, "r+") as file:
        chunks = [file[array].id.read_direct_chunk((0,))[1][:-3]]
        for size in (200, 10**6):
            other = file.create_dataset(None, (size,), "i1", chunks=(size,), **FILTERS[name])
            other[:] = 1
            chunks.append(other.id.read_direct_chunk((0,))[1])
    for chunk in chunks:
        with h5py.File(path, "r+") as file:
            file[array].id.write_direct_chunk((0,), chunk)
        with pytest.raises(RuntimeError, match=f"{path}: {array}: its compressed .* damaged"):
            read(path, label_key="type")


def test_an_unknown_filter_is_named(tmp_path):
    path = save(study(counts()), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file.create_dataset("X/data", data=file.pop("X/data")[()], **hdf5plugin.BZip2())
    with pytest.raises(RuntimeError, match=r"X/data: .* filter 307 \(bzip2\).*hdf5plugin.*gzip"):
        read(path)


def test_the_newest_layout_is_read_or_named(tmp_path):
    """Which of the two depends on the HDF5 that the program was built with."""
    path = packed(tmp_path / "a.h5ad", {"compression": "gzip"}, libver="latest")
    try:
        assert_values(read(path), normalized(counts(600, 30)))
    except RuntimeError as refusal:
        assert "newer layout than HDF5 1." in str(refusal)
        assert "without libver='latest'" in str(refusal)


def h5mu(path, **modalities):
    """The global table has cells that RNA lacks, and another order."""
    protein = study(counts(700, 4) - 1, list("abcd"))[::-1].copy()
    whole = mudata.MuData({"prot": protein, **modalities})
    numbers = whole.obs_names.str[1:].astype(int)
    whole.obs["type"] = pd.Categorical(np.array(LABELS)[numbers % 3])
    whole.obs["donor"], whole.obs["depth"] = numbers % 2, numbers / 4
    whole.write(path)
    return path


@pytest.mark.parametrize("ranks", [0, 2])
def test_h5mu_gives_rna_with_the_global_labels(tmp_path, ranks):
    rna = study(counts(600, 30), donor=["own"] * 600)
    path = h5mu(tmp_path / "a.h5mu", gRNA=study(counts(9, 2), ["x", "y"]), RNA=rna)
    found = read(path, label_key="type", batch_key="donor", ranks=ranks)
    assert_values(found, normalized(counts(600, 30)))
    assert list(found.obs["cell"]) == list(rna.obs_names)
    assert (list(found.obs["label"]), set(found.obs["batch"])) == (LABELS, {"own"})


def test_h5mu_whose_map_is_stale(tmp_path):
    path = h5mu(tmp_path / "a.h5mu", rna=study(counts(6, 30)))
    with h5py.File(path, "r+") as file:
        cells = study(counts(3, 30))
        cells.obs_names = ["c5", "new", "c2"]
        anndata.io.write_elem(file["mod"], "rna", cells)
    expected = {"type": ["T/NK", None, "T/NK"], "donor": ["1", None, "0"]}
    for key, labels in {**expected, "depth": ["1.25", None, "0.5"]}.items():
        assert as_list(read(path, label_key=key).obs["label"]) == labels


def test_h5mu_whose_modalities_repeat_names(tmp_path):
    whole = mudata.MuData({"a": study(counts(2)), "b": study(counts(2))}, axis=1)
    whole.obs["type"] = ["A0", "A1", "B0", "B1"]
    whole.write(path := tmp_path / "a.h5mu")
    assert list(read(path, layer="b", label_key="type").obs["label"]) == ["B0", "B1"]
    with h5py.File(path, "r+") as file:
        del file["obsmap"]
    with pytest.raises(RuntimeError, match="several rows for the cell 'c0'"):
        read(path, layer="b", label_key="type")


def test_layer_names_a_modality_and_its_matrix(tmp_path):
    values = [counts(20, 30, seed) for seed in range(2)]
    cells = study(values[0] - 1)
    cells.layers.update(counts=values[0], other=values[1])
    path = h5mu(tmp_path / "a.h5mu", nuclei=cells)
    assert_values(read(path, layer="nuclei"), normalized(values[0]))
    assert_values(read(path, layer="nuclei/other"), normalized(values[1]))
    assert inspect(path, "--layer", "nuclei")["format"] == "h5mu, modality nuclei"
    with pytest.raises(RuntimeError, match=r"modalities 'nuclei', 'prot'; name .* with --layer"):
        read(path)
    path = h5mu(tmp_path / "b.h5mu", gex=cells)
    assert_values(read(path, layer="other"), normalized(values[1]))
    with pytest.raises(RuntimeError, match=r"no layer 'adt'.* in 'gex', and the modalities"):
        read(path, layer="adt")


def test_loom_with_compounds(tmp_path):
    values = counts(30, 40)
    path = loom(tmp_path / "a.loom", table_of(values), {})
    regulons = [(f"R{at}(+)", "f8") for at in range(40)]
    with h5py.File(path, "r+") as file:
        file["col_attrs/Embedding"] = np.rec.fromarrays(values.T[:2], names="_X,_Y")
        file["col_attrs/RegulonsAUC"] = np.rec.fromarrays(values.T, regulons)
        file["col_attrs/Clusterings"] = np.rec.fromarrays(
            [np.arange(30) % 3, [b"&#947; T"] * 30], names="0,1"
        )
        file["row_attrs/Regulons"] = np.zeros(40, regulons[:2])
    found = inspect(path)
    assert found["embeddings"] == ["Embedding", "RegulonsAUC"]
    columns = ["Clusterings.0", "Clusterings.1", "Embedding._X", "Embedding._Y"]
    assert [column["name"] for column in found["obs"]] == columns
    cells = read(path, label_key="Clusterings.1", batch_key="Clusterings.0")
    assert_values(cells, normalized(values))
    assert (list(cells.obs["batch"]), set(cells.obs["label"])) == (list("012") * 10, {"γ T"})
    assert_values(read(path, embedding="RegulonsAUC", ranks=2), values)


def test_inspect_lists_a_column_that_it_cannot_read(tmp_path):
    path = save(study(counts(3), odd=[1j, 2j, 3j]), tmp_path / "a.h5ad")
    assert inspect(path)["obs"] == [{"name": "odd", "values": None}]


@pytest.mark.parametrize("first", [0, 1])
def test_seuratdisks_factors(tmp_path, first):
    path = save(study(counts(4), type=np.zeros(4, "i4"), depth=[1, 2, 1, 0]), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["obs/type"][:] = [first + 2, first, np.iinfo("i4").min, first + 2]
        file["obs/__categories/type"] = ["B", "unused", "γδ T"]
    found = read(path, label_key="type", batch_key="depth")
    assert as_list(found.obs["label"]) == ["γδ T", "B", None, "γδ T"]
    assert list(found.obs["batch"]) == list("1210")


def many_genes(path, user_block=0, **storage):
    """Enough names that they are read straight from HDF5's heap; one is long, and one not ASCII."""
    genes = [f"G{'x' * (at % 23)}{at}" for at in range(5000)]
    genes[7], genes[4000] = "γδ", "y" * 900
    plain = save(study(counts(20, len(genes)) + 1, genes), path.with_name("plain.h5ad"))
    with h5py.File(plain) as old, h5py.File(path, "w", userblock_size=user_block) as new:
        for name in old:
            old.copy(name, new)
        index = new["var"].attrs["_index"]
        del new["var"][index]
        names = new["var"].create_dataset(index, (len(genes),), h5py.string_dtype(), **storage)
        for first in 1, 0:  # so that neighbours lie in different collections
            names[first::2] = genes[first::2]
    return genes


@pytest.mark.parametrize(
    "how", [{}, {"compression": "gzip", "chunks": (700,)}, {"user_block": 512}]
)
def test_long_lists_of_names_are_read_however_they_are_stored(tmp_path, how):
    genes = many_genes(tmp_path / "a.h5ad", **how)
    for name in "a.h5ad", "plain.h5ad":
        assert list(read(tmp_path / name).uns["values_columns"]) == genes


@pytest.mark.parametrize("field", [4, 12], ids=["address", "object"])
def test_a_reference_to_no_string_is_refused(tmp_path, field):
    path = tmp_path / "plain.h5ad"
    many_genes(tmp_path / "a.h5ad")
    with h5py.File(path) as file:
        index = file["var"][file["var"].attrs["_index"]]
        start = (index["values"] if isinstance(index, h5py.Group) else index).id.get_offset()
    contents = bytearray(path.read_bytes())
    contents[start + 16 * 100 + field + 2] ^= 0x70
    path.write_bytes(contents)
    with pytest.raises(RuntimeError, match="cannot read it"):
        read(path)


@pytest.mark.parametrize("byte", [0, 5], ids=["within", "beyond"])
def test_a_string_of_another_length_in_the_heap_is_refused(tmp_path, byte):
    path = tmp_path / "plain.h5ad"
    name = many_genes(tmp_path / "a.h5ad")[2500].encode()
    contents = bytearray(path.read_bytes())
    contents[contents.index(name) - 8 + byte] ^= 1
    path.write_bytes(contents)
    with pytest.raises(RuntimeError, match="a string is missing"):
        read(path)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("extent", [1001, 9001, 250_000])
def test_chunks_that_slabs_share(tmp_path, layout, compression, extent):
    """Three slabs end within chunks, of which one may hold a whole slab, behind a user's block."""
    values, path = counts(17_000, 20), tmp_path / "a.h5ad"
    with h5py.File(path, "w", userblock_size=1024) as file:
        anndata.io.write_elem(file, "/", study(values, layout=layout))
        for name in ["X"] if layout is np.asarray else ["X/data", "X/indices"]:
            attributes, stored = dict(file[name].attrs), file.pop(name)[()]
            chunks = tuple(map(min, stored.shape, (extent, 7)))
            array = file.create_dataset(name, data=stored, chunks=chunks, compression=compression)
            array.attrs.update(attributes)
    assert_values(read(path), normalized(values))
