"""Measures the manual's figures of accuracy, and refits the weights.

It runs the program in build, or in the folder that CELLARBOR_BUILD names. STUDIES is a folder of
NAME.h5ad, with the authors' labels in obs["cell_type"]. In tools/validation/data, sources.tsv says
where each comes from, and tasks.toml lists the tasks that are made of them.
"""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from validation import export, picture
from validation.checks import (
    cellhint,
    covariates,
    experiments,
    graft,
    labels,
    leaves,
    levels,
    quick,
    report,
    scvi,
    trees,
)
from validation.fit import novelty, tree
from validation.program import PROGRAM, Refusal
from validation.subcommands import Subcommands

MODULES = [quick, trees, cellhint, graft, levels, covariates, leaves, labels, report]
MODULES += [experiments, scvi, tree, novelty, export, picture]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "tools/validate", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    subcommands = Subcommands(parser)
    for module in MODULES:
        module.register(subcommands)
    given = parser.parse_args(words)
    if not PROGRAM.is_file():
        sys.exit(f"There is no {PROGRAM}; tools/test builds it.")
    with tempfile.TemporaryDirectory(prefix="cellarbor-validate-") as scratch:
        try:
            given.run(given, Path(scratch))
        except Refusal as refusal:
            sys.exit(str(refusal))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the files are removed
    main(sys.argv[1:])
