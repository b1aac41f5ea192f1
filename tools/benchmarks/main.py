"""The command line of tools/bench, and its table."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from validation.program import BUILD, PROGRAM, ROOT

from benchmarks import many_types, memory, samples, scale, studies, tasks
from benchmarks.cases import CASES, OURS, Case, Programs
from benchmarks.scvi_cases import scvi_case
from benchmarks.timing import Failure, Usage, cache, confine, measure, total

ROW = "{:<24}{:<32}{:>9}{:>8}{:>10}{:>8}  {}"

DESCRIPTION = """Times cellarbor and its peers as whole processes, from file to result, on the same
cores. Ratios are the peer's over ours. Memory is that of the largest single process, so it leaves
out a peer's other workers. The cases are harmonize, integrate, transport, train, annotate, transfer
(train and annotate together), formats (annotate on each form of a file) and scvi; transport needs a
build with the tests. Tasks such as 10k-gzip have gzipped files. It runs the program in build, or in
the folder that CELLARBOR_BUILD names. 'tools/bench scale --help' describes the measures of large
jobs, 'tools/bench samples --help' those of many samples, 'tools/bench types --help' those of many
types, and 'tools/bench studies --help' those of large trees.
'tools/bench memory' compares the estimates of --dry-run with measured peaks."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=DESCRIPTION)
    parser.add_argument(
        "names", nargs="*", help="cases, tasks or CASE/TASK; by default all but scvi"
    )
    parser.add_argument(
        "--tasks",
        type=Path,
        help="a folder of {harmonize,scvi}/NAME/study_*.h5ad and "
        "annotate/NAME/{reference,query}.h5ad, with counts and the obs columns batch and label; "
        "by default tasks are simulated. 'tools/validate tasks' writes such a folder",
    )
    parser.add_argument(
        "--peer-python", type=Path, help="a Python that has the peers; by default one is set up"
    )
    parser.add_argument("--cores", type=int, default=min(2, len(os.sched_getaffinity(0))))
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many")
    parser.add_argument(
        "--limit", type=float, default=1800, help="seconds after which a peer is stopped"
    )
    parser.add_argument("--without", action="append", default=[], help="peers named so, in part")
    parser.add_argument("--scvi-epochs", type=int, default=80, help="for both sides of scvi")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


@dataclass(frozen=True)
class Contest:
    case: Case
    programs: Programs
    limit: float

    def run_once(self, name: str, task: Path) -> Usage | None:
        with tempfile.TemporaryDirectory() as folder:
            out, case = Path(folder), self.case
            commands = case.contestants[name](self.programs, task, out)
            before = case.before[name](self.programs, task, out) if name in case.before else []
            if not commands or (name in case.before and not before):
                return None
            for command in before:
                measure(command)
            limit = [] if name == OURS else [self.limit]
            usage = total(measure(command, *limit) for command in commands)
            if (out / "timed.json").exists():
                return replace(usage, **json.loads((out / "timed.json").read_bytes()))
            if case.note and not usage.is_least:
                return replace(usage, note=case.note(task, out))
            return usage

    def run_task(self, task: Path, repeats: int) -> dict[str, Usage]:
        """Contestants take turns, so that a slow spell of the machine falls on all of them."""
        found: dict[str, list[Usage]] = {}
        for name in [*self.case.contestants] * repeats:
            cache(task)
            try:
                if usage := self.run_once(name, task):
                    found.setdefault(name, []).append(usage)
            except Failure as failure:
                if name == OURS:
                    raise
                print(f"{name} sits out {task.name}:", *str(failure).splitlines()[-2:], sep="\n  ")
        return {
            name: replace(
                total(each),
                seconds=statistics.median(usage.seconds for usage in each),
                note=each[0].note,
            )
            for name, each in found.items()
        }

    def run(self, chosen: list[Path], repeats: int) -> None:
        print(ROW.format(self.case.name, "", "seconds", "ratio", "peak MiB", "ratio", ""))
        results = []
        for task in chosen:
            results.append(self.run_task(task, repeats))
            show(task.name, results[-1])
        if len(results) > 1:
            in_all = [name for name in results[0] if all(name in each for each in results)]
            show("all", {name: total(each[name] for each in results) for name in in_all})
        print()


def show(task: str, usages: dict[str, Usage]) -> None:
    ours = usages[OURS]
    for name, usage in usages.items():
        sign = ">" if usage.is_least else ""
        seconds = f"{sign}{usage.seconds:.3f}", f"{sign}{usage.seconds / ours.seconds:.1f}"
        memory = usage.peak_bytes >> 20, f"{usage.peak_bytes / ours.peak_bytes:.1f}"
        row = ROW.format(task if name == OURS else "", name, *seconds, *memory, usage.note)
        print(row.rstrip(), flush=True)


def without(case: Case, words: list[str]) -> Case:
    kept = {
        name: steps
        for name, steps in case.contestants.items()
        if name == OURS or not any(word in name for word in words)
    }
    return replace(case, contestants=kept)


def python_for(case: Case) -> Path:
    subprocess.run([ROOT / "tools/setup", case.environment], check=True)
    return BUILD / case.environment / "bin/python"


def compare(arguments: argparse.Namespace) -> None:
    cases = [*CASES, scvi_case(arguments.scvi_epochs)]
    names = arguments.names or [case.name for case in cases if case.by_default]
    confine(arguments.cores)
    with tempfile.TemporaryDirectory() as scratch:
        simulate = partial(
            tasks.simulate, PROGRAM, lambda: arguments.peer_python or python_for(CASES[0])
        )
        folder = arguments.tasks or simulate(tasks.TIMED, names, Path(scratch))
        chosen = {case.name: tasks.find(folder, case.name, names, case.stand_in) for case in cases}
        found = set().union(
            *(tasks.names_of(case, task.name) for case in chosen for task in chosen[case])
        )
        if not found or set(arguments.names) - found:
            sys.exit(" ".join([f"{folder} has no task", *sorted(set(arguments.names) - found)]))
        print(f"{arguments.cores} cores; median of {arguments.repeats}\n")
        for case in cases:
            if chosen[case.name]:
                programs = Programs(PROGRAM, arguments.peer_python or python_for(case))
                # Fills the caches of imports and of numba's compiler.
                small = simulate(tasks.WARM_UP, [case.name], Path(scratch, "warm-up"))
                contest = Contest(without(case, arguments.without), programs, arguments.limit)
                contest.run_task(small / case.name / "small", repeats=1)
                contest.run(chosen[case.name], arguments.repeats)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the files are removed
    if sys.argv[1:2] == ["scale"]:
        run, arguments = scale.measure, scale.parse_arguments(sys.argv[2:])
    elif sys.argv[1:2] == ["types"]:
        run, arguments = many_types.measure_types, many_types.parse_arguments(sys.argv[2:])
    elif sys.argv[1:2] == ["samples"]:
        run, arguments = samples.measure_samples, samples.parse_arguments(sys.argv[2:])
    elif sys.argv[1:2] == ["studies"]:
        run, arguments = studies.measure_studies, studies.parse_arguments(sys.argv[2:])
    elif sys.argv[1:2] == ["memory"]:
        run, arguments = memory.measure_memory, memory.parse_arguments(sys.argv[2:])
    else:
        run, arguments = compare, parse_arguments()
    if not PROGRAM.is_file():
        sys.exit(f"There is no {PROGRAM}; tools/demo builds it.")
    run(arguments)
