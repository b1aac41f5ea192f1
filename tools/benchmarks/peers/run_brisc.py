"""brisc's label transfer, from a reference's and a query's counts to labels.tsv.

It keeps no model: the two are integrated, and each cell takes its neighbours' commonest label.
"""

import argparse
from pathlib import Path

from brisc import SingleCell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference")
    parser.add_argument("query")
    parser.add_argument("--label-key", default="label")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    known, new = (SingleCell(path).skip_qc() for path in (arguments.reference, arguments.query))
    known, new = (cells.normalize(inplace=True) for cells in known.hvg(new))
    known, new = known.pca(new)
    known, new = known.harmonize(new)
    new = new.label_transfer_from(known, arguments.label_key, cell_type_column="best_label")
    new.obs.select("best_label").write_csv(arguments.output / "labels.tsv", separator="\t")


if __name__ == "__main__":
    main()
