"""The library's calls in memory, through ctypes, as another language would make them."""

import ctypes as c

import numpy as np
from harness import BUILD

library = c.CDLL(str(BUILD / "libcellarbor.so"), c.RTLD_GLOBAL)
TEXTS = c.POINTER(c.c_char_p)
INTS, LONGS, FLOATS = map(c.POINTER, (c.c_int32, c.c_int64, c.c_float))
PROGRESS = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_char_p, c.c_double)
FAILED, USAGE, STOPPED = 1, 2, 3
REASONS = ["new", "unsure", "doublet", "empty", "excluded"]


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


Context = structure(
    communicator=c.c_void_p, progress=PROGRESS, state=c.c_void_p, message=c.c_char * 2048
)
Column = structure(name=c.c_char_p, texts=TEXTS, codes=INTS, categories=c.c_int32)
Study = structure(
    path=c.c_char_p,
    name=c.c_char_p,
    cells=c.c_int64,
    genes=c.c_int64,
    gene_names=TEXTS,
    cell_names=TEXTS,
    offsets=LONGS,
    indices=INTS,
    values=FLOATS,
    columns=c.POINTER(Column),
    column_count=c.c_int32,
    embedding_name=c.c_char_p,
    embedding=FLOATS,
    dimensions=c.c_int64,
)
Dataset = structure(studies=c.POINTER(Study), count=c.c_int32)
Nodes = structure(count=c.c_int32, parents=INTS, ids=TEXTS, names=TEXTS)
Tree = structure(
    nodes=Nodes,
    labels=c.c_int32,
    label_batches=TEXTS,
    label_names=TEXTS,
    label_nodes=INTS,
    label_supports=FLOATS,
    cells=c.c_int64,
    dimensions=c.c_int64,
    cell_nodes=INTS,
    embedding=FLOATS,
)
Model = structure(nodes=Nodes, types=c.c_int32, type_nodes=INTS, genes=c.c_int64, gene_names=TEXTS)
Labels = structure(
    cells=c.c_int64,
    nodes=INTS,
    best_nodes=INTS,
    reasons=INTS,
    groups=INTS,
    confidence=FLOATS,
    novelty=FLOATS,
    probabilities=FLOATS,
    listed_types=INTS,
    listed=c.c_int64,
)


class Failure(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def texts(words):
    return (c.c_char_p * (len(words) + 1))(*(str(word).encode() for word in words))


def words(pointer, count):
    return [text.decode() for text in pointer[:count]]


def array(pointer, *shape):
    return np.ctypeslib.as_array(pointer, shape).copy()


def _point(values, kind):
    return np.ctypeslib.as_ctypes(np.array(values, dtype=kind).ravel())


def in_memory(name, cells, as_codes=True, embedding=None):
    """A study of an AnnData's arrays, which the result keeps alive."""
    columns = (Column * cells.obs.shape[1])()
    for column, (key, values) in zip(columns, cells.obs.items(), strict=True):
        values = values.astype("category").cat
        column.name = key.encode()
        column.texts = texts(values.categories if as_codes else cells.obs[key])
        if as_codes:
            column.codes, column.categories = _point(values.codes, np.int32), len(values.categories)
    study = Study(None, name.encode(), *cells.shape, texts(cells.var_names))
    study.offsets = _point(cells.X.indptr, np.int64)
    study.indices = _point(cells.X.indices, np.int32)
    study.values = _point(cells.X.data, np.float32)
    study.columns, study.column_count = columns, len(columns)
    if embedding:
        study.embedding_name, study.dimensions = embedding.encode(), cells.obsm[embedding].shape[1]
        study.embedding = _point(cells.obsm[embedding], np.float32)
    return study


def on_file(path):
    return Study(str(path).encode())


def call(name, *arguments, gives=None, context=None):
    context, result = context or Context(), c.POINTER(gives or c.c_int)()
    status = getattr(library, f"cellarbor_{name}")(
        c.byref(context), *arguments, *[c.byref(result)] * bool(gives)
    )
    assert bool(status) == bool(context.message) and bool(result) == bool(gives and not status)
    if status:
        raise Failure(status, context.message.decode())
    return result.contents if gives else None


def _run(name, gives, studies, given, context, options):
    dataset = Dataset((Study * len(studies))(*studies), len(studies))
    pairs = texts([part for key in options for part in (key.replace("_", "-"), options[key])])
    given = [item and c.byref(item) for item in given]
    return call(name, c.byref(dataset), *given, pairs, gives=gives, context=context)


def harmonize(studies, context=None, **options):
    return _run("harmonize", Tree, studies, [], context, options)


def train(studies, on=None, context=None, **options):
    return _run("train", Model, studies, [on], context, options)


def annotate(studies, using, context=None, **options):
    return _run("annotate", Labels, studies, [using], context, options)


def load(path):
    return call("model_load", str(path).encode(), gives=Model)


def save(result, path):
    name = "tree_save" if isinstance(result, Tree) else "model_save"
    call(name, c.byref(result), str(path).encode())


def free(result):
    kind = {Tree: "tree", Model: "model", Labels: "labels"}[type(result)]
    getattr(library, f"cellarbor_{kind}_free")(c.byref(result))
