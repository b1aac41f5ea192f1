"""The README's picture."""

from pathlib import Path

from validation import program
from validation.studies import save, with_columns
from validation.subcommands import Arguments, Subcommands

# Separate studies of blood, whose sources have permissive licences. The README credits them.
STUDIES = {
    "Zheng 2017": "pbmc_zheng_sorted",
    "10x Genomics 2016": "pbmc_10x_3k",
    "Kang 2018": "pbmc_kang_ifnb",
}
WIDTH = 1560
# Sets the whole tree beside the map, and hides the rest.
STYLE = """
  header, nav, section, aside, .about, .controls, #map .frame + .frame { display: none; }
  main { display: grid; grid-template-columns: 980px 1fr; gap: 12px; padding: 12px; }
  main { max-width: none; }
  #tree, #map { display: block; margin: 0; padding: 12px 16px; }
  #map .halves { display: block; }
  .browser { grid-template-columns: 1fr; height: auto; margin-top: 10px; }
  .row { min-height: 22px; grid-template-columns: 350px 1fr 48px 84px; }
"""


def draw(given: Arguments, scratch: Path) -> None:
    """Make the README's picture: the tree and the map in the report of three blood studies."""
    from browser import Browser

    files = []
    for batch, name in STUDIES.items():
        cells = given.studies[name].cells
        cells = with_columns(cells, batch=batch, label=cells.obs["label"])
        files.append(save(cells, scratch / f"{name}.h5ad"))
    tree = program.write("harmonize", scratch / "tree", *files, *program.KEYS)
    with Browser(WIDTH) as browser:
        browser.open(tree / "report.html")
        browser.run(f"document.querySelector('style').append({STYLE!r})")
        browser.resize(WIDTH, browser.run("document.querySelector('main').offsetHeight"))
        given.output.write_bytes(browser.screenshot())


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("picture", draw)
    default = program.ROOT / "docs/images/report.png"
    about = "the PNG to write; by default the README's"
    parser.add_argument("-o", "--output", type=Path, default=default, help=about)
