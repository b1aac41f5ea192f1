"""The command line, presets and config files."""

import json
import re

import pytest
from harness import ROOT, cellarbor


def test_help_has_examples_whose_options_exist():
    commands = re.findall(r"^  (\w+)  +\S", cellarbor("--help").stdout, re.MULTILINE)
    assert {"harmonize", "annotate", "inspect"} < set(commands)
    helps = {name: cellarbor(name, "--help").stdout.split("Examples:") for name in commands}
    flags = re.compile(r"--[a-z-]+").findall
    for name, (_, examples) in helps.items():
        assert f"cellarbor {name} " in examples
        for example in examples.split("cellarbor ")[1:]:
            options, _ = helps[example.split()[0]]
            assert set(flags(example)) <= set(flags(options)), example


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["harmonise"], "no command 'harmonise'"),
        (["simulate", "fine"], "needs --output"),
        (["simulate", "-o", "out"], "too few arguments"),
        (["simulate", "fine", "-o", "out", "--sede", "1"], "--sede"),
        (["simulate", "fine", "-o", "out", "--seed", "1.5"], "--seed: takes a whole number"),
        (["simulate", "fine", "-o", "out", "--device", "gpu"], "auto|cpu|cuda"),
        (["simulate", "fine", "-o", "out", "--preset", "paper"], "otharmonizer, scsorterdl"),
    ],
)
def test_bad_usage_has_status_2(arguments, cause):
    assert cause in cellarbor(*arguments, status=2).stderr


def options_of(tmp_path, config, *flags, status=0):
    (tmp_path / "run.ini").write_bytes(config.encode())
    small = ["--genes", 50, "--config", tmp_path / "run.ini", "-o", tmp_path / "out"]
    done = cellarbor("simulate", "fine", *small, *flags, status=status)
    return done.stderr if status else json.loads((tmp_path / "out/run.json").read_text())["options"]


def test_flags_override_a_commands_section_which_overrides_the_rest(tmp_path):
    config = "seed = 4\ncells = 300\nbatches = 2\ngroup-cells = 9\n[simulate]\ncells = 200\n"
    options = options_of(tmp_path, config, "--seed", 5)
    assert (options["seed"], options["cells"], options["batches"]) == (5, 200, 2)


def test_a_config_may_come_from_windows_or_a_shell(tmp_path):
    options = options_of(
        tmp_path,
        '\ufeff# note\r\n\r\nCells= "200" \r\n--seed =\xa07 # why\r; more\n[Simulate]\nquiet=Yes',
    )
    assert (options["seed"], options["cells"], options["quiet"]) == (7, 200, True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("sede = 1", "no option 'sede'"),
        ("seed = x", "not 'x'"),
        ("[sim]", "[sim]"),
        ("# note\r\nseed 1", "line 2: 'seed 1' is not"),
        ("seed = 1\n\nSeed = 2", "line 3: seed is '2' here but '1' above"),
    ],
)
def test_a_bad_config_is_named(tmp_path, config, cause):
    message = options_of(tmp_path, config, status=2)
    assert "run.ini" in message
    assert cause in message


@pytest.mark.parametrize("preset", [path.stem for path in (ROOT / "configs").glob("*.ini")])
def test_every_preset_loads(tmp_path, preset):
    assert options_of(tmp_path, "cells = 200", "--preset", preset)["preset"] == preset
