"""Runs commands on fixed cores, and measures them."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# These would hold one side to slower code, or slower threads, than it chooses by itself.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_WAIT_POLICY")
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "POLARS_MAX_THREADS",
)


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int  # of the largest single process
    is_least: bool = False  # it was stopped, and would have taken longer
    note: str = ""
    cpu_seconds: float = 0  # of one command


class Failure(SystemExit):
    """A command failed. Uncaught, this shows what it printed."""


def total(usages: Iterable[Usage]) -> Usage:
    """What steps use when they run one after another."""
    steps = list(usages)
    seconds, peak = sum(step.seconds for step in steps), max(step.peak_bytes for step in steps)
    return Usage(seconds, peak, any(step.is_least for step in steps))


def confine(cores: int) -> None:
    """Hold this process, and all that it starts, to the same cores and library settings."""
    allowed = sorted(os.sched_getaffinity(0))
    if not 1 <= cores <= len(allowed):
        sys.exit(f"--cores takes 1 to {len(allowed)} here")
    os.sched_setaffinity(0, allowed[:cores])
    for name in UNSET:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(THREAD_COUNTS, str(cores)))


def measure(command: Command, limit: float = threading.TIMEOUT_MAX) -> Usage:
    """Run a command for at most `limit` seconds. If it fails, show what it printed and exit."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )

        def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

        timer = threading.Timer(limit, stop)
        timer.start()
        try:
            _, status, resources = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        finally:
            timer.cancel()
            stop()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode and seconds < limit:
            log.seek(0)
            raise Failure(
                f"{log.read().decode(errors='replace')}failed: {shlex.join(map(str, command))}"
            )
    cpu_seconds = resources.ru_utime + resources.ru_stime
    return Usage(seconds, resources.ru_maxrss * 1024, process.returncode != 0, "", cpu_seconds)


def cache(folder: Path) -> None:
    """Read a task's files, so that whoever runs first does not pay for the disk."""
    for path in filter(Path.is_file, [*folder.glob("*"), *folder.glob("*/*")]):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
