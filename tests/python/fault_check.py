"""Checks that kills, full disks and failed allocations never leave a wrong or partial result.

Usage, after tools/test: build/venv/bin/python tests/python/fault_check.py [--help]
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
from harness import BUILD

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"]
MPIRUN += ["--mca", "mpi_yield_when_idle", "1", "--mca", "odls_base_sigkill_timeout", "0"]
ENVIRONMENT = {**os.environ, "OMP_WAIT_POLICY": "passive"}
HANG_SECONDS = 120
SIGNALS = [signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1, signal.SIGINT]

Contents = dict[str, object]


class Fault(Exception):
    pass


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)


def without_times(record: str | bytes) -> object:
    varying = {"stages", "each_rank", "options", "outputs", "crc32"}
    return {key: value for key, value in json.loads(record).items() if key not in varying}


def model_contents(path: Path) -> Contents:
    found: Contents = {}
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            if isinstance(file[name], h5py.Dataset):
                values = file[name][()]
                found[name] = (
                    without_times(values[0]) if name == "record" else repr(values.tolist())
                )
    return found


def file_contents(path: Path) -> object:
    if path.name == "run.json":
        return without_times(path.read_text())
    if path.name == "report.html":
        return path.read_text().rstrip().endswith("</html>")
    return model_contents(path) if path.suffix == ".h5" else path.read_bytes()


def contents(output: Path) -> Contents:
    """What of an output is the same in every run, by file."""
    if output.is_file():
        return {"model": model_contents(output)}
    return {path.name: file_contents(path) for path in output.glob("[!.]*")}


def litter(folder: Path) -> list[Path]:
    return list(folder.rglob(".cellarbor*"))


@dataclass
class Job:
    """A command that writes to `output`, which has a folder of its own."""

    words: list[str]
    output: Path
    ranks: int = 1

    def line(self, *fault: object) -> list[str]:
        launcher = [*MPIRUN, "-np", self.ranks] if self.ranks > 1 else []
        program = [BUILD / "tests" / "faulty", *fault] if fault else [BUILD / "cellarbor"]
        words = [*launcher, *program, *self.words, "--threads=1", f"--output={self.output}"]
        return [str(word) for word in words]

    def run(self, *fault: object, seconds: int = HANG_SECONDS) -> subprocess.CompletedProcess[str]:
        line = self.line(*fault)
        return subprocess.run(
            line, capture_output=True, text=True, timeout=seconds, env=ENVIRONMENT
        )

    def finish(self) -> Contents:
        done = self.run()
        expect(done.returncode == 0, f"status {done.returncode} without a fault:\n{done.stderr}")
        expect(not litter(self.output.parent), "a finished run left a hidden folder")
        return contents(self.output)

    def adding(self, *words: str) -> "Job":
        return Job([*self.words, *words], self.output, self.ranks)

    def clear(self) -> None:
        shutil.rmtree(self.output.parent, ignore_errors=True)

    def unbroken(self) -> Contents:
        self.clear()
        result = self.finish()
        self.clear()
        return result


def make_commands(folder: Path) -> dict[str, list[str]]:
    """Write small inputs, and give commands that between them reach every long stage."""
    data, model = folder / "inputs" / "data", folder / "inputs" / "model.h5"
    sizes = ["--cells=150", "--genes=60", "--split", "--query-cells=300"]
    Job(["simulate", "mixed", *sizes], data).finish()
    studies = [*map(str, sorted(data.glob("study*.h5ad"))), "--label-key=label"]
    swarm = ["--members=4", "--epochs=3", "--minibatch=100"]
    Job(["train", *studies, *swarm], model).finish()
    return {
        "harmonize": ["harmonize", *studies, "--components=8"],
        "grow": ["harmonize", *studies, "--components=8", "--tree-method=grow"],
        "scvi": ["integrate", *studies, "--integrate=scvi", "--scvi-epochs=2", "--scvi-units=8"],
        "atlas": ["atlas", *studies, "--components=8"],
        "train": ["train", *studies, *swarm],
        "annotate": ["annotate", str(data / "query.h5ad"), f"--model={model}"],
        "evaluate": ["evaluate", *studies, "--folds=3"],
    }


def check_remains(job: Job, old: Contents, new: Contents) -> None:
    """After a kill an output is old or new; or, without its run.json, a part of one of them."""
    found = contents(job.output)
    is_part = any(all(whole.get(name) == found[name] for name in found) for whole in (old, new))
    is_unmarked = old and job.output.is_dir() and "run.json" not in found
    expect(found in (old, new) or (is_part and is_unmarked), f"it left only {sorted(found)}")


def first_line_seen(job: Job) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        job.line(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=ENVIRONMENT
    )
    assert process.stderr
    process.stderr.readline()
    return process


def signal_a_rank(process: "subprocess.Popen[bytes]", ranks: int, number: int, draw: float) -> None:
    try:
        tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        for victim in (children[int(draw * len(children)) :] if ranks > 1 else [process.pid])[:1]:
            os.kill(victim, number)
    except (ProcessLookupError, FileNotFoundError):
        pass  # It has ended.


def kill_once(job: Job, number: int, replacing: bool, chance: random.Random) -> bool:
    """Signal one rank at a random moment, and run the job again. Give whether it was cut short."""
    job.clear()
    process, started = first_line_seen(job), time.monotonic()
    process.communicate(timeout=HANG_SECONDS)
    new = contents(job.output)
    seconds = time.monotonic() - started
    if job.output.is_dir():
        stages = json.loads((job.output / "run.json").read_text())["stages"]
        seconds = min(seconds, 1.2 * sum(stage["seconds"] for stage in stages))
    job.clear()
    old = job.adding("--seed=1").finish() if replacing else {}
    job = job.adding("--force") if replacing else job
    process = first_line_seen(job)
    try:
        time.sleep(chance.uniform(0, seconds))
        signal_a_rank(process, job.ranks, number, chance.random())
        said = process.communicate(timeout=HANG_SECONDS)[1].decode()
    finally:
        process.kill()
    status = process.returncode
    stopped = number in (signal.SIGTERM, signal.SIGUSR1) and status == 1 and "stopped" in said
    expect(status in (0, -number, 128 + number) or stopped, f"status {status}:\n{said}")
    check_remains(job, old, new)
    if number == signal.SIGINT and job.ranks == 1:
        expect(not litter(job.output.parent), "Ctrl-C left a hidden folder")
    is_done = contents(job.output) == new
    expect(is_done or status != 0, "status 0 without the result")
    expect(job.adding(*["--force"] * is_done).finish() == new, "the resumed run's result differs")
    return status != 0


def check_kills(jobs: list[Job], count: int, seed: int) -> str:
    """Go on until that many signals have come before the job's end."""
    chance, hits = random.Random(seed), 0
    for _ in range(20 * count):
        job = chance.choice(jobs).adding(f"--checkpoint-seconds={chance.choice([0, 300])}")
        job.ranks = chance.choice([1, 2, 2])
        number = chance.choices(SIGNALS, [3, 1, 1, 1])[0]
        try:
            hits += kill_once(job, number, chance.random() < 0.4, chance)
        except Fault as fault:
            raise Fault(f"{number.name} to {' '.join(job.line())}: {fault}") from None
        if hits == count:
            return f"{count} kills"
    raise Fault("the signals keep coming too late")


def check_full_disk(job: Job, count: int) -> str:
    """Rank 0 writes, so its files are cut off, at sizes from none to a byte short."""
    job.clear()
    new = job.finish()
    files = [job.output] if job.output.is_file() else job.output.iterdir()
    largest = max(path.stat().st_size for path in files)
    for step in range(count):
        job.clear()
        saving = job.adding(f"--checkpoint-seconds={300 * (step % 2)}")
        done = saving.run("limit", 0, (largest - 1) * (step + 1) // count if step else 0)
        # A model's size varies with the digits of its times.
        if done.returncode != 0:
            expect(done.returncode == 1 and "File too large" in done.stderr, done.stderr)
            expect(not job.output.exists(), "a full disk left an output")
            job.finish()
        expect(contents(job.output) == new, "the result differs after a full disk")
    return f"{count} full disks"


def check_allocations(job: Job, rank: int, every: int) -> str:
    new = job.unbroken()
    done = job.adding("--quiet").run("memory", rank, every, seconds=30 * HANG_SECONDS)
    expect(done.returncode == 0, f"status {done.returncode}:\n{done.stdout}{done.stderr}")
    for output in job.output.parent.iterdir():
        expect(contents(output) == new, f"{output.name} differs:\n{done.stderr}")
    expect(job.output.exists() and int(done.stdout) > 0, "no allocation failed")
    return f"{int(done.stdout)} failed allocations on rank {rank}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="those to check; by default all")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--disks", type=int, default=6, help="limits on size for each command")
    parser.add_argument("--every", type=int, default=1, help="fail every Nth allocation; 0: none")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        commands = make_commands(Path(scratch))
        names = given.commands or list(commands)
        jobs = [Job(commands[name], Path(scratch, name, "result"), 2) for name in names]
        if given.kills:
            print(check_kills(jobs, given.kills, given.seed), flush=True)
        for name, job in zip(names, jobs):
            if given.disks:
                print(f"{name}: {check_full_disk(job, given.disks)}", flush=True)
            # With a checkpoint at every chance, one run's failure makes the next resume.
            for rank, seconds in [(0, 300), (1, 300), (0, 0)] if given.every else []:
                saving = job.adding(f"--checkpoint-seconds={seconds}")
                print(f"{name}: {check_allocations(saving, rank, given.every)}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (Fault, subprocess.TimeoutExpired) as fault:
        sys.exit(f"fault_check: {fault}")
