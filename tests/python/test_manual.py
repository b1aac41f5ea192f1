"""The manual's links, and the options and scripts that it names."""

import re

import pytest
from harness import ROOT, cellarbor

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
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


@for_each_page
def test_the_scripts_that_it_names_exist(page):
    names = re.findall(r"(?<![\w/])(?:tools|jobs)/[\w/.-]*\w", page.read_text())
    assert [name for name in names if not (ROOT / name).exists()] == []


def test_commands_have_the_options_that_it_gives_them():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^  (\w+)  +[A-Z]", cellarbor("--help").stdout, re.M)
    assert "harmonize" in commands
    option = re.compile(r"--[\w-]+")
    for command in commands:
        examples = re.findall(rf"(?:cellarbor |`){command} ([^`\n]*)", text)
        known = option.findall(cellarbor(command, "--help").stdout)
        assert set(option.findall(" ".join(examples))) <= set(known), command
