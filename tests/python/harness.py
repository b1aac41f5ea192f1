"""Runs the program, and calls into the library."""

import csv
import ctypes
import functools
import os
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CELLARBOR_BUILD", ROOT / "build"))
PROGRAM = BUILD / "cellarbor"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"]
MPIRUN += ["--mca", "mpi_yield_when_idle", "1"]
# Public files and a second implementation of the metrics, which are not ours to copy. The tests
# that compare with them are skipped where this folder does not lie beside the checkout.
OUTSIDE = ROOT.parent / "shared"
needs_outside = pytest.mark.skipif(not OUTSIDE.is_dir(), reason=f"there is no {OUTSIDE}")


def cellarbor(*arguments, ranks=0, status=0):
    """Run the program, alone or on that many ranks, and check its exit status."""
    launcher = [*MPIRUN, "-np", ranks] if ranks else []
    command = [str(word) for word in (*launcher, PROGRAM, *arguments)]
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    if not ranks:
        environment.pop("LSAN_OPTIONS", None)
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode == status, done.stderr
    return done


def read_table(path):
    with open(path, newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def append_checksum(model):
    """Give a model that a test has changed the checksum of its new contents."""
    contents = Path(model).read_bytes()
    Path(model).write_bytes(contents + b"\ncellarbor crc32 %08x\n" % zlib.crc32(contents))


@functools.cache
def _library():
    return ctypes.CDLL(str(BUILD / "tests" / "libprobe.so"))


def _as_c(value):
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)


def probe(name, *arguments):
    """Call a function of tests/probe with arrays, integers and floats."""
    if getattr(_library(), f"probe_{name}")(*map(_as_c, arguments)):
        message = ctypes.create_string_buffer(2048)
        _library().probe_message(message)
        raise RuntimeError(message.value.decode())
