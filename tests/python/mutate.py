"""Makes seeded changes to the shapes, indices, codes and attributes of valid files.

Each must end in a result, or in one message that names the file, within 10 seconds of CPU time
and 2 GiB.

Usage, after tools/test: build/venv/bin/python tests/python/mutate.py
"""

import argparse
import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import h5py
import hdf5plugin
import mudata
import numpy as np
import pandas as pd
import sample_files
import scipy.sparse
from harness import PROGRAM

MOST_SECONDS, MOST_BYTES, HUNG_AFTER = 10, 2 << 30, 120
CELLS, GENES = 300, 40
MODEL = "model.h5"
NUMBERS = [
    0,
    -1,
    1,
    -2,
    GENES,
    CELLS,
    CELLS + 1,
    10**7,
    2**31 - 1,
    2**31,
    2**32 + 5,
    2**62,
    -(2**63),
]
WORDS = ["", "csr_matrix", "csc_matrix", "categorical", "label", "/", "..", "/X", "é" * 40000]
TOKENS = [*map(str, NUMBERS), "", "nan", "1e999", "1.5", '"', "x", "1,2", "\n", "9" * 30]


def write_samples(folder: Path) -> list[Path]:
    values = np.random.default_rng(0).poisson(1, (CELLS, GENES)).astype(np.float32)
    table = sample_files.table_of(values)
    labels = ["B", "T", "NK"] * (CELLS // 3)
    obs = pd.DataFrame({"label": pd.Categorical(labels), "depth": values.sum(1)}, table.index)
    obs.to_csv(folder / "obs.csv")
    layouts = {"csr": scipy.sparse.csr_matrix, "csc": scipy.sparse.csc_matrix, "dense": np.array}
    anndata.settings.allow_write_nullable_strings = True
    for name, layout in layouts.items():
        var = pd.DataFrame({"id": sample_files.ids_for(table.columns)}, table.columns)
        cells = anndata.AnnData(layout(values), obs=obs, var=var)
        if name == "csr":
            cells.raw = cells
        cells.write_h5ad(folder / f"{name}.h5ad", compression=None if name == "csc" else "gzip")
    modalities = {"rna": anndata.AnnData(table[1:]), "prot": anndata.AnnData(table.iloc[:, :3])}
    with warnings.catch_warnings(action="ignore"):
        whole = mudata.MuData(modalities)
        whole.obs["label"] = obs["label"]
        whole.write(folder / "cells.h5mu", **hdf5plugin.Zstd())
    table.to_csv(folder / "rows.csv")
    table.T.to_csv(folder / "columns.tsv", sep="\t")
    loom = sample_files.loom(folder / "cells.loom", table, {"label": labels})
    with h5py.File(loom, "r+") as file:
        file["col_attrs/Clusterings"] = np.zeros(CELLS, [("0", "i8"), ("1", "f4")])
    return [
        *(folder / f"{name}.h5ad" for name in layouts),
        sample_files.tenx_v2(folder / "v2.h5", {"GRCh38": table}),
        sample_files.tenx_v3(folder / "v3.h5", table),
        loom,
        sample_files.tenx_folder(folder / "tenx", table),
        sample_files.parse_folder(folder / "parse", table, {"label": labels}),
        sample_files.kallisto_folder(folder / "kallisto", table, by_state=True),
        sample_files.alevin_folder(folder / "alevin", table, by_state=True),
        sample_files.cosmx(folder / "cosmx.csv", table, [1 + at // 70 for at in range(CELLS)]),
        folder / "cells.h5mu",
        folder / "rows.csv",
        folder / "columns.tsv",
    ]


def write_model(reference: Path) -> Path:
    model = reference.with_name(MODEL)
    options = ["--label-key", "label", "--members", "4", "--member-genes", "9", "-q"]
    subprocess.run([PROGRAM, "train", reference, *options, "-o", model], check=True)
    return model


def with_one_changed(values: Any, dice: random.Random) -> Any:
    is_text = values.dtype.kind in "OSU"
    changed = np.array(values, object if is_text else dice.choice(["i8", "i8", "f8"]), ndmin=1)
    if changed.size:
        at = dice.choice([0, changed.size - 1, dice.randrange(changed.size)])
        changed.flat[at] = dice.choice(WORDS) if is_text else dice.choice(NUMBERS)
    return np.array(changed, h5py.string_dtype()) if is_text else changed


def retyped(values: Any, dice: random.Random) -> Any:
    if values.dtype.kind in "OSU":
        return np.arange(values.size)
    return values.astype(dice.choice(["i1", "u1", ">i2", "u8", "f2", "f8", "?", "S3", "c8"]))


CHANGES: dict[str, Callable[[Any, random.Random], Any]] = {
    "one value": with_one_changed,
    "another value": with_one_changed,
    "type": retyped,
    "shorter": lambda values, dice: np.atleast_1d(values)[: dice.choice([0, 1, -1])],
    "longer": lambda values, dice: np.concatenate([np.atleast_1d(values)] * 2),
    "reversed": lambda values, dice: np.atleast_1d(values)[::-1].T,
    "dimensions": lambda values, dice: values.reshape(dice.choice([(1, -1), (-1, 1), (1, 1, -1)])),
    "scalar": lambda values, dice: dice.choice([*NUMBERS, *WORDS]),
}


def change_attribute(item: Any, dice: random.Random) -> str:
    name, kind = dice.choice(sorted(item.attrs)), dice.choice([*CHANGES, "gone"])
    values = np.array(item.attrs.pop(name))
    if kind != "gone":
        values = values.astype(h5py.string_dtype()) if values.dtype.kind in "OU" else values
        item.attrs[name] = CHANGES[kind](values, dice)
    return f"{item.name} attribute {name}: {kind}"


def change_object(file: Any, name: str, dice: random.Random) -> str:
    item = file[name]
    is_array = isinstance(item, h5py.Dataset)
    kind = dice.choice(["gone", "group", "loop", "claim", *(2 * list(CHANGES) if is_array else [])])
    values, attributes = np.array(item[()] if is_array else [0]), dict(item.attrs)
    del file[name]
    if kind == "group":
        file.create_group(name)
    elif kind == "loop":
        file[name] = h5py.SoftLink(dice.choice(["/", f"/{name}"]))
    elif kind == "claim":
        shape = [dice.choice([10**6, 10**7, 2**31 - 9, 2**40]), *values.shape[1:]]
        dice.shuffle(shape)
        file.create_dataset(name, tuple(shape), values.dtype, chunks=True)
    elif kind != "gone":
        file[name] = CHANGES[kind](values, dice)
    if kind not in ("gone", "loop"):
        file[name].attrs.update(attributes)
    return f"{name}: {kind}"


def change_hdf5(path: Path, dice: random.Random) -> str:
    with h5py.File(path, "r+") as file:
        names: list[str] = []
        file.visit(names.append)
        described = [name for name in names if file[name].attrs]
        if described and dice.random() < 0.35:
            return change_attribute(file[dice.choice(described)], dice)
        return change_object(file, dice.choice(names), dice)


def change_text(path: Path, dice: random.Random) -> str:
    if path.is_dir():
        path = dice.choice(sorted([*path.rglob("*.*"), *path.rglob("*.mtx")]))
    lines = path.read_text().splitlines(keepends=True)
    at = dice.choice([0, 1, 2, 2, len(lines) - 1, dice.randrange(len(lines))])
    kind = dice.choice(["field", "field", "field", "gone", "twice", "cut"])
    if kind == "field":
        parts = re.split(r"([\s,])", lines[at])
        parts[2 * dice.randrange(len(parts) // 2)] = dice.choice(TOKENS)
        lines[at] = "".join(parts)
    elif kind == "cut":
        lines[at:] = [lines[at][: dice.randrange(len(lines[at]))]]
    else:
        lines[at] *= 2 if kind == "twice" else 0
    path.write_text("".join(lines))
    return f"{path.name} line {at + 1}: {kind}"


class Outcome(NamedTuple):
    status: int
    message: str
    seconds: float
    peak_bytes: int


def run(command: list[str]) -> Outcome:
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        watch = threading.Timer(HUNG_AFTER, process.kill)
        watch.start()
        _, status, usage = os.wait4(process.pid, 0)
        watch.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        message = errors.read().decode(errors="replace")
    seconds = usage.ru_utime + usage.ru_stime
    return Outcome(process.returncode, message, seconds, usage.ru_maxrss * 1024)


def is_sound(outcome: Outcome, path: Path) -> bool:
    message = outcome.message
    is_clear = message.count("\n") == 1 and str(path) in message and "internal error" not in message
    is_modest = outcome.seconds <= MOST_SECONDS and outcome.peak_bytes <= MOST_BYTES
    is_refused = outcome.status == 1 and is_clear and "out of memory" not in message
    return is_modest and (outcome.status == 0 or is_refused)


def command_for(path: Path, samples: Path, seed: int) -> list[str]:
    """Even seeds inspect the changed file. Odd ones train on it or, if it is a model, annotate."""
    output = ["-o", f"{path.parent}/output"]
    if seed % 2 == 0:
        return ["inspect", str(path)]
    if path.name == MODEL:
        return ["annotate", f"{samples}/csr.h5ad", "--model", str(path), *output]
    obs = [] if path.suffix in (".h5ad", ".h5mu", ".loom") else ["--obs", f"{samples}/obs.csv"]
    return ["train", str(path), "--label-key", "label", "--members", "4", *obs, *output]


def try_change(samples: list[Path], seed: int) -> tuple[Outcome, bool]:
    dice = random.Random(seed)
    sample = dice.choice(samples)
    with tempfile.TemporaryDirectory() as folder:
        path, change = Path(folder, sample.name), ""
        while not change:
            shutil.rmtree(path, ignore_errors=True)
            (shutil.copytree if sample.is_dir() else shutil.copy)(sample, path)
            # Some changes are more than h5py can write.
            with contextlib.suppress(OSError, TypeError, ValueError), np.errstate(all="ignore"):
                change = (change_hdf5 if h5py.is_hdf5(path) else change_text)(path, dice)
        if path.name == MODEL:  # With a wrong checksum, it would not be read at all.
            content = path.read_bytes()
            path.write_bytes(content + b"\ncellarbor crc32 %08x\n" % zlib.crc32(content))
        outcome = run([PROGRAM, *command_for(path, sample.parent, seed), "-q", "--threads", "1"])
    sound = is_sound(outcome, path)
    if not sound:
        print(f"seed {seed}, {sample.name}, {change}: {outcome}", flush=True)
    return outcome, sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples = write_samples(Path(folder))
        samples.append(write_model(samples[0]))
        seeds = range(options.first, options.first + options.count)
        outcomes, sound = zip(*(try_change(samples, seed) for seed in seeds))
    print(
        f"{sum(outcome.status == 0 for outcome in outcomes)} results,"
        f" {sum(outcome.status == 1 for outcome in outcomes)} refusals,"
        f" {sound.count(False)} faults;"
        f" at most {max(outcome.seconds for outcome in outcomes):.2f} s"
        f" and {max(outcome.peak_bytes for outcome in outcomes) >> 20} MiB"
    )
    return 0 if all(sound) else 1


if __name__ == "__main__":
    sys.exit(main())
