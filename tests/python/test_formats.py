"""10x, loom and text matrices hold what an h5ad file of the same cells does."""

import csv
import gzip
import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
import scanpy
from harness import ROOT, cellarbor, read_table
from sample_files import GENE, loom, table_of, tenx_folder, tenx_v2, tenx_v3, write_bytes
from studies import assert_values, counts, gene_names, normalized, read, save, scaled_to, study


def text(name, change=lambda content: content, turned=False, encoding="utf-8", **options):
    def write(folder, table):
        content = change((table.T if turned else table).to_csv(**options))
        return write_bytes(folder / name, content.encode(encoding))

    return write


def h5ad(folder, table):
    cells = study(table.to_numpy(), table.columns)
    cells.obs_names = table.index
    return save(cells, folder / "cells.h5ad")


def shuffled_entries(folder, table):
    path = tenx_folder(folder / "tenx", table) / "matrix.mtx"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:3], *np.random.default_rng(0).permutation(lines[3:])]))
    return path


def features_from_a_spreadsheet(folder, table):
    path = tenx_folder(folder / "tenx", table) / "features.tsv"
    content = path.read_text().replace("\t", ";").replace(GENE, "gene\xa0expression", 1)
    path.write_text(content + ";;\n")
    return path.parent


def cells_in_rows_of_matrix(folder, table):
    path = tenx_folder(folder / "tenx", table)
    (tenx_folder(folder / "turned", table.T) / "matrix.mtx").replace(path / "matrix.mtx")
    return path


def in_two_gzip_members(folder, table):
    content = table.to_csv().encode()
    (folder / "cells").write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    return folder / "cells"


AS_R = {"quoting": csv.QUOTE_NONNUMERIC, "turned": True, "change": lambda content: content[3:]}
WRITERS = {
    "h5ad": h5ad,
    "10x v2": lambda folder, table: tenx_v2(folder / "cells.h5", {"hg19": table}),
    "10x v3, misnamed": lambda folder, table: tenx_v3(folder / "cells.h5ad", table),
    "folder": lambda folder, table: tenx_folder(folder / "tenx", table, columns=2),
    "folder, gzip": lambda folder, table: tenx_folder(folder / "tenx", table, name="GSM1_{}.gz"),
    "folder, symbols": lambda folder, table: tenx_folder(folder / "tenx", table, columns=1),
    "folder, shuffled": shuffled_entries,
    "folder, semicolons": features_from_a_spreadsheet,
    "folder, turned": cells_in_rows_of_matrix,
    "loom": lambda folder, table: loom(folder / "cells.loom", table, {}, (7, 50)),
    "loom, plain": lambda folder, table: loom(folder / "cells.loom", table, {}, None),
    "csv": text("cells.csv"),
    "csv, misnamed": text("cells.tsv.gz", turned=True, index_label="gene"),
    "tsv, exponents": text("cells.txt", sep="\t", float_format="%.9e"),
    "three decimals": text(
        "cells.csv", lambda content: re.sub(r"(,\d+)(?=[,\n])", r"\1.000", content)
    ),
    "gzip members": in_two_gzip_members,
    "R, tabs": text("cells.tsv", sep="\t", **AS_R),
    "R, spaces": text("cells.txt", sep=" ", **AS_R),
    "all quoted": text("cells.csv", quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "decimal commas": text(
        "cells.csv",
        lambda content: "Counts, as sent;;\r\n;;\r\n" + content.replace("\n", ";\r\n") + ";;\r\n",
        encoding="utf-8-sig",
        sep=";",
        decimal=",",
    ),
    "UTF-16": text("cells.txt", lambda content: content.rstrip(), True, "utf-16", sep="\t"),
}
ON_THREE_RANKS = ["10x v3, misnamed", "folder, shuffled", "loom", "loom, plain", "csv", "R, tabs"]


def inspect(*arguments, **how):
    return json.loads(cellarbor("inspect", *arguments, "--json", "--threads", 1, **how).stdout)


@pytest.mark.parametrize(
    ("name", "ranks"), [(name, 0) for name in WRITERS] + [(name, 3) for name in ON_THREE_RANKS]
)
def test_values_and_names(tmp_path, name, ranks):
    """The other file comes first, so this one starts within a tile."""
    values, others = counts(530, 30), counts(600, 30, seed=1)
    table = table_of(normalized(values).astype("f4") if len(name) % 2 else values.astype("i4"))
    other = save(study(others), tmp_path / "other.h5ad")
    found = read(WRITERS[name](tmp_path, table), other, ranks=ranks)
    assert_values(found, normalized(np.vstack([values, others])))
    assert list(found.obs["cell"][:530]) == list(table.index)
    assert list(found.uns["values_columns"]) == gene_names(30)


@pytest.mark.parametrize(
    ("delimiter", "field", "name"),
    [
        (",", '"a ""b"", c"', 'a "b", c'),
        (",", '"5" end, long"', '5" end, long'),
        (",", '"a,b"  ', "a,b"),
        (" ", r'"a \"b\" c"', 'a "b" c'),
    ],
)
def test_a_matrix_and_its_table_read_quotes_alike(tmp_path, delimiter, field, name):
    cells = [field, *(f'"c{at}"' for at in range(1, 40))]
    matrix = [['"cell"', *gene_names(5)]]
    matrix += [[cell, *map(str, row + 1)] for cell, row in zip(cells, counts(40, 5).astype(int))]
    table = [['"cell"', '"label"'], *([cell, field] for cell in cells)]
    for path, rows in (("cells.txt", matrix), ("obs.txt", table)):
        (tmp_path / path).write_text("".join(delimiter.join(row) + "\n" for row in rows))
    found = read(tmp_path / "cells.txt", obs=tmp_path / "obs.txt", label_key="label").obs
    assert found["cell"].iloc[0] == name
    assert set(found["label"]) == {name}


@pytest.mark.parametrize("name", ["folder", "csv", "R, tabs", "loom"])
def test_more_than_one_buffer_and_one_block(tmp_path, name):
    values = counts(8500, 130)
    path = WRITERS[name](tmp_path, table_of(values + np.float32(0.125) * (values > 0)))
    found = inspect(path)
    assert found["nonzeros"] == np.count_nonzero(values)
    assert found["sum"] == values.sum(dtype="f8") + 0.125 * found["nonzeros"]


def test_every_format_and_scaling_gives_the_same_labels(tmp_path):
    random = np.random.default_rng(0)
    rates = random.gamma(0.7, 2, 120) * random.lognormal(0, 0.35, (4, 120))
    kinds = random.integers(0, 4, 500)
    values = random.poisson(rates[kinds] * random.lognormal(0, 0.3, (500, 1))).astype("f4")
    reference = save(study(values[:400], type=kinds[:400]), tmp_path / "reference.h5ad")
    model, out, queries = tmp_path / "model.h5", tmp_path / "out", []
    cellarbor("train", reference, "--label-key", "type", "--members", 20, "-o", model)
    query = values[400:]
    for scaling in (query.astype("i4"), scaled_to(query, 1e6), normalized(query).astype("f4")):
        for write in WRITERS.values():
            (folder := tmp_path / str(len(queries))).mkdir()
            queries.append(write(folder, table_of(scaling)))
    cellarbor("annotate", *queries, "--model", model, "-o", out, "--threads", 1)
    rows = read_table(out / "labels.tsv")
    for column in ("label", "best_label"):
        labels = np.reshape([row[column] for row in rows], (len(queries), 100))
        assert (labels == labels[0]).all()
    assert np.mean(labels[0] == kinds[400:].astype(str)) > 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("in_folder", [False, True])
def test_antibodies_are_dropped_as_scanpy_does(tmp_path, in_folder):
    table, types = table_of(counts(40, 20)), ["Antibody Capture", GENE, GENE, GENE] * 5
    if in_folder:
        path = tenx_folder(tmp_path / "tenx", table, types, "{}.gz")
        expected = scanpy.read_10x_mtx(path).X.toarray()
    else:
        path = tenx_v3(tmp_path / "cells.h5", table, types)
        expected = scanpy.read_10x_h5(path).X.toarray()
    assert_values(read(path, total_genes="all"), normalized(expected))
    found = inspect(path, "--layer", "X")
    assert (found["genes"], found["other_features"], found["sum"]) == (15, 5, expected.sum())


def test_a_genome_must_be_chosen(tmp_path):
    tables = {"hg19": table_of(counts(30, 20)), "mm10": table_of(counts(12, 9))}
    path = tenx_v2(tmp_path / "cells.h5", tables)
    assert_values(read(path, layer="mm10"), normalized(tables["mm10"]))
    with pytest.raises(RuntimeError, match="genomes 'hg19', 'mm10'; choose one with --layer"):
        read(path)


def test_loom_has_labels_layers_and_embeddings(tmp_path):
    values, labels = counts(30, 20), ["γδ T", "A&B", "T/NK"] * 10
    path = loom(tmp_path / "cells.loom", table_of(values - 1), {"type": labels})
    with h5py.File(path, "r+") as file:
        file["layers/counts"], file["col_attrs/pca"] = values.T, values[:, :3]
    found = read(path, label_key="type")
    assert list(found.obs["label"]) == labels
    assert_values(found, normalized(values))
    assert_values(read(path, embedding="pca"), values[:, :3])


def test_folders_are_named_by_prefix_or_folder(tmp_path):
    table = table_of(counts(3, 9))
    for name in ("GSM1_{}.gz", "GSM2.{}"):
        geo = tenx_folder(tmp_path / "geo", table, name=name)
    plain = tenx_folder(tmp_path / "v1.2", table)
    found = read(geo / "GSM1_matrix.mtx.gz", geo / "GSM2.matrix.mtx", f"{plain}/")
    assert list(found.obs["batch"][::3]) == ["GSM1", "GSM2", "v1.2"]
    with pytest.raises(RuntimeError, match=r"several matrices.*GSM1_matrix"):
        read(geo)
    with pytest.raises(RuntimeError, match="given twice"):
        read(plain, plain / "matrix.mtx")
    (plain / "barcodes.tsv").unlink()
    with pytest.raises(RuntimeError, match=r"there is no .*barcodes\.tsv"):
        read(plain)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("sign", ["symbols", "ids", "corner", "obs", "other", "text", "option", ""])
def test_orientation(tmp_path, sign, turned):
    genes = gene_names(20, {"symbols": "Rpl", "ids": "ENSMUSG000000"}.get(sign, "G"))
    table = table_of(counts(20, 20), genes).set_axis(gene_names(20, "c"))
    corner = ("gene" if turned else "cell_id") if sign == "corner" else None
    inputs, options = [text("a.csv", turned=turned, index_label=corner)(tmp_path, table)], {}
    if sign == "obs":
        options["obs"] = write_bytes(tmp_path / "obs.csv", b"cell,type\nc3,G1\nc4,T\nc5,T\n")
    if sign in ("other", "text"):
        inputs.append(WRITERS["h5ad" if sign == "other" else "csv"](tmp_path, table_of(counts(9))))
    if sign == "option":
        options["cells_in"] = "columns" if turned else "rows"
    if sign:
        assert list(read(*inputs, **options).obs["cell"][:20]) == list(table.index)
    else:
        with pytest.raises(RuntimeError, match=r"not clear.*'c0'.*--cells-in"):
            read(*inputs)


def test_one_table_orients_each_of_its_files(tmp_path):
    table, names = table_of(counts(20, 20), gene_names(20)), {}
    for turned, study_name in enumerate("ab"):
        own = table.set_axis(gene_names(20, study_name))
        names[text(f"{study_name}.csv", turned=turned)(tmp_path, own)] = list(own.index)
    rows = "".join(f"T,{cell}\n" for cells in names.values() for cell in cells)
    obs = write_bytes(tmp_path / "obs.csv", f"type,cell\n{rows}".encode())
    assert list(read(*names, obs=obs).obs["cell"]) == gene_names(20, "a") + gene_names(20, "b")


def test_numbers_are_read_as_python_reads_them(tmp_path):
    random = np.random.default_rng(0)
    reals = random.lognormal(0, 2, 40)
    fields = [f"{x:{form}}" for x in reals for form in (".3f", ".17g", ".25E", "+.0f", "030.20f")]
    fields += [".5", "5.", "1e2", " 7 ", "0.0", "-0", "0e999", "1e-999", f"1{'0' * 30}e-29"]
    lines = [["cell", *gene_names(len(fields))], ["c", *fields]]
    path = write_bytes(tmp_path / "a.csv", "\n".join(map(",".join, lines)).encode())
    assert_values(read(path), normalized(np.float32([list(map(float, fields))])))


HEADER = "%%MatrixMarket matrix coordinate integer general\n"
BAD_TEXT = [
    ("cell,a,b\nc,1,2\nd,1\n", "line 3 has fewer than the 2"),
    ("cell,a,b\nc,1,2\n\nd,1,2,3\n", "line 4 has more than the 2"),
    ("cell,a,b\nc,1,2\nd,NA,2\n", "line 3 has 'NA' in field 2"),
    ("cell,a,b\nc,1,2\nd,,2\n", "line 3 has '' in field 2"),
    ("cell,a,b\nc,1,\nd,1,2\ne,1,2\n", "line 2 is not a name and 2 numbers"),
    ("cell,a,b\nc,1\nd,1,2\ne,1,2\n", "line 2 is not a name and 2"),
    ("cell,a,b\nc,1,2\nd,1e99,2\n", "cell 2 has a value that is NaN or infinite"),
    ("cell,a,b,type\nc,1,2,T\n", "line 2 has 'T' in field 4.*--obs"),
    ('cell,a,b\nc,1,2\nd,"1,234",2\n', "line 3 has '\"1,234\"'"),
    ("cell\ta\tb\nc\t1\t2\nd\t1,234\t2\n", "line 3 has '1,234'"),
    ("cell;a;b\nc;1;2\nd;1.500;20\n", "line 3: its numbers seem to have points between"),
    ("cell,a,b\n,1,2\n,3,4\n", "first column holds values or blanks"),
    ("cell;a;b\nc;1;2\nd;1.234,5;2\n", "like 1.200 in line 3 is unclear"),
    ("cell,a,b\n" + "c,1,2\n" * 4000 + "\0\0\0", "line 4002 is not text"),
    ("a,b,c\n0,1,2\n0,1,2\n1,0,0\n", "first column holds values"),
    ("cell,a,b\nc,1,2\nTotal,1,2\n", "first column ends in 'Total'"),
    ("c,0,0,1\nd,0,1,2\n", "first line holds values"),
    (f"cell,a\n{'c' * 70000},1\n", "line 2: a name is longer than the limit"),
    (HEADER + "2 3 2\n1 1 5\n", "fewer entries than the 2.*truncated"),
    (HEADER + "2 3 1\n1 1 5\n2 2 1\n", "more entries than the 1"),
    (HEADER + "2 3 99999999999999999999999\n1 1 5\n", "fewer entries"),
    (HEADER + "2 3 1\n3 1 5\n", "line 3 has an index out of range"),
    (HEADER + "2 3 1\n1 0 5\n", "line 3 has an index out of range"),
    (HEADER + "2 3 1\n1 1 nan\n", "line 3 is not a row, a column and a finite number"),
    (HEADER + "2 4000000000 1\n1 1 5\n", "its shape is 2 by 4000000000, but"),
    (HEADER + "2 3\n", "line 2 should give the numbers"),
    (HEADER.replace("general", "symmetric") + "2 3 0\n", "line 1 is not"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_TEXT, ids=[cause for _, cause in BAD_TEXT])
def test_bad_text(tmp_path, content, cause):
    path = tenx_folder(tmp_path, table_of(counts(3, 2))) / "matrix.mtx"
    path.write_text(content)
    with pytest.raises(RuntimeError, match=f"{path}: .*{cause}"):
        read(path, cells_in="rows")


def test_damaged_gzip(tmp_path):
    path = WRITERS["csv, misnamed"](tmp_path, table_of(counts(900)))
    whole = path.read_bytes()
    for content, cause in [(whole[:-4], "truncated"), (whole[:-8] + bytes(8), "damaged")]:
        path.write_bytes(content)
        with pytest.raises(RuntimeError, match=f"{path}: .*{cause}"):
            read(path)


@pytest.mark.parametrize("start", [b"cell,a\n", HEADER.encode() + b"2 3 999999999\n", b"file\n"])
def test_gzip_that_unpacks_without_end(tmp_path, start):
    path = tenx_folder(tmp_path, table_of(counts(3, 2))) / "matrix.mtx"
    lines = (b"1 1 1\n" if b"%" in start else b"cc,1\n") * 2**20
    path.write_bytes(gzip.compress(start) + gzip.compress(lines) * 300)
    with pytest.raises(RuntimeError, match="unpacks to far more than real data does"):
        read(path)


def test_seeded_changes_end_in_a_result_or_a_message():
    command = [sys.executable, ROOT / "tests/python/mutate.py", "--count", "40"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
