"""The manual's links, and the options and files that it names."""

import re

import pytest
from harness import ROOT, cellarbor

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FOLDERS = ["cmake", "configs", "cuda", "examples", "jobs", "mpi", "src", "tests", "tools"]
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# Of mpirun, Slurm, CMake, pkg-config and alevin-fry.
OF_OTHER_PROGRAMS = {
    *("--map-by", "--bind-to", "--mpi", "--nodes", "--ntasks-per-node", "--cpus-per-task"),
    *("--gpus-per-node", "--gpus-per-task", "--gpu-bind"),
    *("--build", "--install", "--prefix", "--cflags", "--libs", "--use-mtx"),
}
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose_of(page):
    return "".join(page.read_text().split("```")[::2])


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@for_each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\(([\w/]+\.md)\)", prose_of(ROOT / "README.md")))
    assert {str(page.relative_to(ROOT)) for page in PAGES} - linked == {"README.md"}


@for_each_page
def test_the_files_that_it_names_exist(page):
    names = re.findall(rf"(?<![\w/])(?:{'|'.join(FOLDERS)})/[\w/.-]*\w", page.read_text())
    assert [name for name in names if not (ROOT / name).exists()] == []


def test_the_pages_that_the_source_names_exist():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.is_file()]
    names = {name for file in files for name in re.findall(rb"docs/\w+\.md", file.read_bytes())}
    assert names
    assert [name for name in names if not (ROOT / name.decode()).exists()] == []


@pytest.fixture(scope="module")
def options():
    """Those of each command."""
    commands = re.findall(r"^  (\w+)  +[A-Z]", cellarbor("--help").stdout, re.M)
    assert "harmonize" in commands
    helps = {name: cellarbor(name, "--help").stdout for name in commands}
    return {name: {"--help", *OPTION.findall(text)} for name, text in helps.items()}


def test_commands_have_the_options_that_it_gives_them(options):
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    for command, known in options.items():
        examples = re.findall(rf"(?:cellarbor |`){command} ([^`\n]*)", text)
        assert set(OPTION.findall(" ".join(examples))) <= known, command


@for_each_page
def test_every_option_that_it_shows_exists(page, options):
    scripts = "".join(file.read_text() for file in (ROOT / "tools").rglob("*.py"))
    known = OF_OTHER_PROGRAMS.union(*options.values(), re.findall(r'"(--[\w-]+)"', scripts))
    assert set(OPTION.findall(page.read_text())) - known == set()
