"""The folder in which a fit keeps its drawn tasks, and what the program computed on them."""

import hashlib
import sys
from pathlib import Path

from validation.program import BUILD, PROGRAM
from validation.studies import Studies
from validation.subcommands import Parser
from validation.tasks import SIMULATED


def add_keep(parser: Parser) -> None:
    about = (
        "a folder for the drawn tasks, which take several GB; empty it when their recipes change"
    )
    parser.add_argument("--keep", type=Path, default=BUILD / "validate", help=about)
    about = "use the kept features, though another build computed them: only its weights differ"
    parser.add_argument("--same-features", action="store_true", help=about)


def add_left_out(parser: Parser) -> None:
    about = "score each task with weights that are fitted without its tissues"
    parser.add_argument("--left-out", action="store_true", help=about)
    add_keep(parser)


def add_without(parser: Parser) -> None:
    about = "fit on no study of this tissue, or on no 'simulated' one"
    parser.add_argument("--without", action="append", default=[], metavar="TISSUE", help=about)


def known_tissues(names: list[str], studies: Studies) -> frozenset[str]:
    known = sorted({SIMULATED, *(study.tissue for study in studies.values())})
    if unknown := set(names) - set(known):
        sys.exit(f"There is no tissue '{unknown.pop()}' among: {', '.join(known)}")
    return frozenset(names)


def clear_stale(folder: Path, patterns: list[str], same_features: bool) -> None:
    """Removes the files that hold only for the program that made them, unless that is this one."""
    folder.mkdir(parents=True, exist_ok=True)
    stamp, digest = folder / "program.sha256", hashlib.sha256(PROGRAM.read_bytes()).hexdigest()
    if not same_features and (not stamp.exists() or stamp.read_text() != digest):
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            path.unlink()
    stamp.write_text(digest)
