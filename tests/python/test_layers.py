"""The source is laid out as docs/architecture.md says."""

import graphlib
import re
from pathlib import Path

from harness import ROOT

BACK_ENDS = ["src/cpu", "cuda", "mpi"]
SOURCES = sorted(
    path.relative_to(ROOT)
    for folder in ("src", "cuda", "mpi")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".c", ".h", ".cpp", ".cu", ".cuh")
)


def layers():
    """The folders in the order of the manual's table, with the back ends above their interfaces."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    folders = [
        "src/" + name.removeprefix("src/")
        for row in re.findall(r"^\| (`[^|]*)", table, re.MULTILINE)
        for name in re.findall(r"`(.*?)`", row)
    ]
    place = folders.index("src/comm")
    return [*folders[:place], *BACK_ENDS, *folders[place:]]


def layer_of(path):
    return str(path.parent).removesuffix("/ops")


def test_includes_point_down():
    order = layers()
    assert {layer_of(path) for path in SOURCES} == {"src", *order}
    for path in SOURCES:
        own = layer_of(path)
        for name in re.findall(r'^#include "(.*/.*)"', (ROOT / path).read_text(), re.MULTILINE):
            other = layer_of((ROOT / "src" / name).relative_to(ROOT))
            assert order.index(other) >= order.index(own), f"{path} includes {name}"
            assert own != "src/cli" or other == own, f"{path} goes round the public header"
            if other in BACK_ENDS:
                assert own in ("src/runtime", other), f"{path} knows of a back end"


def test_only_commands_reach_options_and_the_record():
    reaching = re.compile(r"\bca_options?\b|\bca_options?_|run(->|\.)(values|record)\b")
    folders = {path.parts[1] for path in SOURCES if reaching.search((ROOT / path).read_text())}
    assert folders == {"commands"}


def test_no_includes_form_a_cycle():
    """A source counts as one with its header, so neither may include a file that needs them."""
    needs = {}
    for path in SOURCES:
        names = re.findall(r'^#include "(.*)"', (ROOT / path).read_text(), re.MULTILINE)
        others = {(Path("src") if "/" in name else path.parent) / name for name in names}
        own = path.with_suffix("")
        needs.setdefault(own, set()).update({other.with_suffix("") for other in others} - {own})
    graphlib.TopologicalSorter(needs).prepare()


def test_a_header_is_guarded_by_its_path():
    for path in SOURCES:
        if path.suffix in (".h", ".cuh") and path.name != "cellarbor.h":
            guard = "CA_" + re.sub(r"\W", "_", str(path).removeprefix("src/")).upper()
            assert f"#ifndef {guard}\n#define {guard}\n" in (ROOT / path).read_text(), path
