"""An integration and CellHint, from counts to a harmonization table and each cell's type.

For speed, CellHint takes distances in the embedding, without its predictive clustering trees.
"""

import argparse
from pathlib import Path

import anndata
import cellhint
from run_integration import read_studies, with_brisc, with_scanpy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("integration", choices=["scanpy", "brisc"])
    parser.add_argument("studies", nargs="+")
    parser.add_argument("--embedding")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    embedding = arguments.embedding or "X_harmony"
    if arguments.integration == "brisc" and not arguments.embedding:
        found = with_brisc(arguments.studies)
        obs = found.obs.select("batch", "label").to_pandas().rename(index=str)
        cells = anndata.AnnData(obs=obs, obsm={embedding: found.obsm["harmony"]})
    else:
        cells = read_studies(arguments.studies)
    if embedding not in cells.obsm:
        cells.obsm[embedding] = with_scanpy(cells)
    alignment = cellhint.harmonize(cells, "batch", "label", use_rep=embedding)
    alignment.relation.to_csv(arguments.output / "relations.tsv", sep="\t")
    alignment.reannotation.to_csv(arguments.output / "labels.tsv", sep="\t")


if __name__ == "__main__":
    main()
