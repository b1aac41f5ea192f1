"""What a study's coarse labels do to the rest of a tree."""

from pathlib import Path

import pandas as pd

from validation import program
from validation.studies import save, with_columns
from validation.subcommands import Arguments, Subcommands, positive, print_table
from validation.tasks import tree_tasks
from validation.trees import Tree, write_tree

TASK, STUDY, COLUMN = "pbmc", "pbmc_zheng_sorted", "cell_type_coarse"


def check(given: Arguments, scratch: Path) -> None:
    """Build the tree of three blood studies without and with the coarse labels of one.

    Both trees are scored on the fine labels alone.
    """
    (task,) = tree_tasks(given.studies, [TASK])
    folder, study = task.write(scratch), given.studies[STUDY]
    columns = {"batch": STUDY, "coarse": study.column(COLUMN), "label": study.column("label")}
    save(with_columns(study.cells, **columns), folder / f"study_{STUDY}.h5ad")
    rows = []
    for key in "label", "coarse,label":
        for seed in range(given.seeds):
            options = "--batch-key", "batch", "--label-key", key, "--seed", seed
            out = program.write("harmonize", scratch / "out", *program.studies_of(folder), *options)
            found = Tree(out / "tree.tsv").lineages
            fine = write_tree({x: found[x] for x in task.lineages}, scratch / "fine.tsv")
            rows.append({"--label-key": key, **program.score(fine, folder / "truth.tsv")})
    print_table(pd.DataFrame(rows).groupby("--label-key", sort=False).mean())


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("levels", check)
    parser.add_argument("--seeds", type=positive, default=5, help="to take the mean of")
