"""A function for each command. The package's own docstring describes the common arguments."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData

from ._inputs import Data, File, Options, as_arguments, name_studies
from ._program import Launcher, run
from ._results import put_results, read_cells

Result: TypeAlias = AnnData | list[AnnData] | dict[str, AnnData] | None


@contextmanager
def _job(
    command: str, inputs: Mapping[str, object], launcher: Launcher, options: Options
) -> Iterator[tuple[str, Path]]:
    """Give what the program printed, and its output: a passing folder if `output` is None."""
    with tempfile.TemporaryDirectory(prefix="cellarbor-") as name:
        scratch = Path(name)
        output = Path(str(options.get("output") or scratch / "output")).expanduser()
        if "output" in options:
            options = {**options, "output": output}
        yield run([command, *as_arguments(inputs, options, scratch)], launcher, scratch), output


def _add_results(
    command: str, data: Data, key: str, copy: bool, launcher: Launcher, options: Options
) -> Result:
    inputs = name_studies(data)
    studies = [study for study in inputs.values() if isinstance(study, AnnData)]
    has_paths = len(studies) < len(inputs)
    if not (copy or has_paths) and any(study.isbacked and study.is_view for study in studies):
        raise ValueError("a view of a backed object cannot be changed in place; use copy=True")
    main, given = ("label", ()) if command == "annotate" else ("harmonized", ("label",))
    if command != "integrate" and not has_paths and not options["output"]:
        options = {"carry": "none", **options}
    if command != "integrate" and not options["output"]:
        options = {"no_report": True, **options}
    with _job(command, inputs, launcher, options) as (_, output):
        cells = read_cells(output, key, main, ("cell", "batch", "file", *given))
    if has_paths:
        return cells
    if copy:
        studies = [s.to_memory(copy=True) if s.isbacked else s.copy() for s in studies]
    first = cells.n_obs - sum(study.n_obs for study in studies)  # an atlas's old cells come first
    for study in studies:
        put_results(study, cells[first : first + study.n_obs], key)
        first += study.n_obs
    if not copy:
        return None
    if isinstance(data, Mapping):
        return dict(zip(data, studies))
    return studies[0] if isinstance(data, AnnData) else studies


def harmonize(
    data: Data,
    *,
    key_added: str = "harmonized",
    copy: bool = False,
    output: File | None = None,
    launcher: Launcher = (),
    **options: object,
) -> Result:
    """Integrate labelled studies, and align their labels in one tree.

    Needs `label_key`, and `batch_key` if one object holds several studies. Adds each cell's name
    in the tree as `obs[key]`, its ancestors as `obs[key + "_level1"]` and so on, the embedding as
    `obsm["X_" + key]`, and the tree as `uns[key]["tree"]`. There, a lineage that no study names has
    an empty `batch` and `label`.
    """
    return _add_results("harmonize", data, key_added, copy, launcher, options | {"output": output})


def integrate(
    data: Data,
    *,
    key_added: str = "integrated",
    copy: bool = False,
    output: File | None = None,
    launcher: Launcher = (),
    **options: object,
) -> Result:
    """Add an embedding without batch effects as `obsm["X_" + key]`."""
    return _add_results("integrate", data, key_added, copy, launcher, options | {"output": output})


def atlas(
    data: Data,
    *,
    output: File,
    key_added: str = "harmonized",
    copy: bool = False,
    launcher: Launcher = (),
    **options: object,
) -> Result:
    """Do as `harmonize` does, and train `model.h5` on the tree, in the folder `output`.

    With `tree`, a path or an edited table from `uns`, it takes that tree and searches for none.
    """
    return _add_results("atlas", data, key_added, copy, launcher, options | {"output": output})


def graft(
    data: Data,
    *,
    atlas: File,
    output: File,
    key_added: str = "harmonized",
    copy: bool = False,
    launcher: Launcher = (),
    **options: object,
) -> Result:
    """Add studies to an atlas, making a new one in `output`. Results are as for `harmonize`."""
    options |= {"atlas": atlas, "output": output}
    return _add_results("graft", data, key_added, copy, launcher, options)


def train(data: Data, *, output: File, launcher: Launcher = (), **options: object) -> Path:
    """Fit a model to the labels in `label_key`, write it to `output` and return that path.

    `tree` may be a path, or the table that `harmonize` put in `uns`.
    """
    with _job("train", name_studies(data), launcher, options | {"output": output}) as (_, model):
        return model


def annotate(
    data: Data,
    *,
    model: File,
    key_added: str = "predicted",
    copy: bool = False,
    output: File | None = None,
    launcher: Launcher = (),
    **options: object,
) -> Result:
    """Label cells with a model.

    Adds the label as `obs[key]`; `best_label`, `confidence`, `novelty`, `reason`, `group` and
    `shift` as columns that start with `key + "_"`; and `obsm[key + "_probabilities"]`, whose
    columns `uns[key]["probabilities_columns"]` names.
    """
    options |= {"model": model, "output": output}
    return _add_results("annotate", data, key_added, copy, launcher, options)


def evaluate(
    data: Data, *, output: File | None = None, launcher: Launcher = (), **options: object
) -> dict[str, Any]:
    """Cross-validate on `label_key`, or test on `query`.

    Returns `accuracy`, `balanced_accuracy` and `macro_f1`; the scores of each label as `types`; and
    `confusion`, with a row for each true label and a column for each predicted one, or None with
    over 3,000 labels.
    """
    options |= {"output": output, "json": True}
    with _job("evaluate", name_studies(data), launcher, options) as (printed, _):
        scores = dict(json.loads(printed))
    types = pd.DataFrame(scores["types"]).set_index("label")
    matrix = scores.get("confusion")
    confusion = matrix and pd.DataFrame(matrix, index=types.index, columns=types.index)
    return scores | {"types": types, "confusion": confusion}


def score(
    tree: pd.DataFrame | File, truth: pd.DataFrame | File, **options: object
) -> dict[str, Any]:
    """Compare two trees, as tables or files. Return `ah_f1`, `teds` and `pcbs`."""
    with _job("score", {"tree": tree, "truth": truth}, (), options | {"json": True}) as (
        printed,
        _,
    ):
        return dict(json.loads(printed))
