"""Makes the README's picture: the tree and the map of a report on simulated studies.

Usage, after tools/test: build/venv/bin/python tests/python/report_picture.py PNG
"""

import sys
import tempfile
from pathlib import Path

import anndata
from browser import Browser
from harness import cellarbor

# Sets the two sections side by side, and hides the rest.
STYLE = """
  header, nav, section, aside, .about, .controls, #map .frame + .frame { display: none; }
  main { display: grid; grid-template-columns: 680px 1fr; gap: 12px; padding: 12px; }
  #tree, #map { display: block; margin: 0; padding: 12px 16px; }
  #map .halves { display: block; }
  .browser { grid-template-columns: 1fr; height: 466px; margin-top: 10px; }
"""
WAYS = {"study1": "Type {}", "study2": "{} cells", "study3": "Cluster {}"}


def name_labels(cells: anndata.AnnData) -> None:
    """Name each label, in its study's way, for the letters of the true types in it."""
    obs = cells.obs.astype(str)
    letters = obs["type"].map(lambda name: chr(ord("A") + int(name.removeprefix("type")) - 1))
    spans = letters.groupby([obs["batch"], obs["label"]]).transform(
        lambda own: "-".join(sorted({own.min(), own.max()}))
    )
    cells.obs["label"] = [WAYS[batch].format(span) for batch, span in zip(obs["batch"], spans)]


def main(picture: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, Browser(1160, 553) as browser:
        folder = Path(scratch)
        cellarbor("simulate", "mixed", "--cells", "1500", "-o", folder)
        cells = anndata.read_h5ad(folder / "cells.h5ad")
        name_labels(cells)
        cells.write_h5ad(folder / "named.h5ad")
        keys = ["--batch-key", "batch", "--label-key", "label", "-o", str(folder / "tree")]
        cellarbor("harmonize", folder / "named.h5ad", *keys)
        browser.open(folder / "tree/report.html")
        browser.run(f"document.querySelector('style').append({STYLE!r})")
        Path(picture).write_bytes(browser.screenshot())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
