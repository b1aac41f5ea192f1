"""Tasks made with `cellarbor simulate`, laid out as CASE/NAME/ with the files that a case reads."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import measure

# The arguments of `simulate` for each task. A cell of ATLAS has about 1,400 non-zeros.
ATLAS = "atlas --genes 20000 --depth 0.4"
SMALL = f"{ATLAS} --cells 1250 --query-cells 10000"
LARGE = f"{ATLAS} --cells 25000"
LARGE_QUERY = f"{ATLAS} --cells 1250 --query-cells 200000"
LEAST = "mixed --cells 100 --genes 2100 --query-cells 100"
# The ends of the names of the other forms of a query, which peers/convert.py writes.
FORMS = "gzip.h5ad", "csc.h5ad", "csc-gzip.h5ad", "10x.h5", "loom", "mtx", "tsv.gz"
GZIP = "-gzip"  # ends the name of a task whose files are gzipped
WITH_REFERENCE = "train", "annotate", "transfer", "formats"
WARM_UP = {
    **{f"{case}/small": LEAST for case in ("harmonize", "integrate", *WITH_REFERENCE)},
    "transport/small": "mixed --batches 2 --cells 50",
    "scvi/small": "mixed --cells 50 --genes 300",
}
AGAINST_BRISC = "harmonize", "integrate", "transfer"
TIMED = {
    **{f"{case}/10k": SMALL for case in ("harmonize", "integrate", *WITH_REFERENCE)},
    **{f"{case}/200k": LARGE for case in ("harmonize", "integrate", "train")},
    **{f"{case}/200k": LARGE_QUERY for case in ("annotate", "transfer")},
    # POT holds several matrices of all pairs, which at 200,000 cells would take 80 GB each.
    "transport/2k": "mixed --batches 2 --cells 1000",
    "transport/10k": "mixed --batches 2 --cells 5000",
    "scvi/9000": "mixed --cells 3000",
    "scvi/90000": "mixed --cells 30000",
}
TIMED |= {
    f"{case}/{size}{GZIP}": TIMED[f"{case}/{size}"]
    for case in AGAINST_BRISC
    for size in ("10k", "200k")
}


def names_of(case: str, task: str) -> set[str]:
    return {case, task, f"{case}/{task}"}


def converted(source: Path, form: str, python: Callable[[], Path]) -> Path:
    target = source.with_suffix(f".{form}")
    if not target.exists():
        measure([python(), Path(__file__).parent / "peers/convert.py", source, target])
    return target


def simulate(
    cellarbor: Path,
    python: Callable[[], Path],
    recipes: dict[str, str],
    names: list[str],
    folder: Path,
) -> Path:
    """Tasks of the same recipe share their files. `python` gives one that has anndata."""
    for name, arguments in recipes.items():
        task = folder / name
        if names_of(*task.parts[-2:]).isdisjoint(names):
            continue
        made = folder / hashlib.sha256(arguments.encode()).hexdigest()
        if not made.exists():
            measure([cellarbor, "simulate", *arguments.split(), "-o", made])
        task.mkdir(parents=True)
        files = {"study_all.h5ad": made / "cells.h5ad"}
        if task.parent.name in WITH_REFERENCE:
            files = {"reference.h5ad": made / "cells.h5ad"}
            (task / "task.json").write_text(json.dumps({"label_key": "type"}), encoding="utf-8")
            if (made / "query.h5ad").exists():
                files["query.h5ad"] = made / "query.h5ad"
                (task / "query.tsv").symlink_to(made / "query.tsv")
        for link, file in files.items():
            is_zipped = name.endswith(GZIP)
            (task / link).symlink_to(converted(file, "gzip.h5ad", python) if is_zipped else file)
        for form in FORMS if task.parent.name == "formats" else ():
            (task / f"query.{form}").symlink_to(converted(made / "query.h5ad", form, python))
    return folder


def find(folder: Path, case: str, names: list[str], stand_in: str = "") -> list[Path]:
    """The named tasks of a case or, if it has no folder, of the case that stands in for it."""
    own = folder / (case if (folder / case).is_dir() else stand_in or case)
    tasks = sorted(path for path in own.glob("*") if path.is_dir())
    return [task for task in tasks if not names_of(case, task.name).isdisjoint(names)]
