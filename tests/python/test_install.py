"""What `cmake --install` gives, used as its users would."""

import os
import re
import shlex
import subprocess

import pytest
from harness import BUILD, ROOT, cellarbor, read_table


def run(*command, **environment):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An install that has been moved, so that no path in it can be absolute."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libcellarbor.so"))


@pytest.fixture(scope="module")
def options(prefix):
    """Each command's options, by its --help."""
    program = prefix / "bin/cellarbor"
    commands = re.findall(r"^  (\w+)  +[A-Z]", run(program, "--help"), re.M)
    assert "harmonize" in commands
    pattern = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.M)
    return {name: pattern.findall(run(program, name, "--help")) for name in commands}


def test_the_library_exports_its_header_and_no_more(prefix, library):
    header = (prefix / "include/cellarbor.h").read_text()
    declared = re.findall(r"^CELLARBOR_API [^(]*?(\w+)\(", header, re.M)
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert sorted(exported) == sorted(declared)
    assert re.search(r"SONAME +libcellarbor\.so\.\d", run("objdump", "-p", library))


def test_presets_and_job_scripts_are_there(prefix):
    for folder in "configs", "jobs":
        assert set(os.listdir(prefix / "share/cellarbor" / folder)) == set(
            os.listdir(ROOT / folder)
        )


def test_the_man_page_has_every_option(prefix, options):
    page = (prefix / "share/man/man1/cellarbor.1").read_text().replace("\\-", "-")
    sections = {text.split()[0].lower(): text for text in page.split("\n.SH ")}
    for command, names in options.items():
        assert re.findall(r"^\.B .*?(--[\w-]+)", sections[command], re.M) == names


def test_completion(prefix, options):
    def complete(*words):
        script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _cellarbor "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        path = prefix / "share/bash-completion/completions/cellarbor"
        return run("bash", "-c", script, path, "cellarbor", *words).split()

    assert complete("harm") == ["harmonize"]
    for command, names in options.items():
        assert complete(command, "--") == ["--help", *names]
    assert complete("train", "a.h5ad", "--device", "c") == ["cpu", "cuda"]
    assert complete("train", "--layer", "") == ["auto", "X", "raw"]
    assert complete("train", "--config", "") == []


def with_cmake(source, prefix, library, folder):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)


def with_pkg_config(source, prefix, library, folder):
    path = str(library.parent / "pkgconfig")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "cellarbor", PKG_CONFIG_PATH=path))
    flags.append(f"-Wl,-rpath,{library.parent}")
    run("cc", source / "label_cells.c", "-o", folder / "label_cells", *flags)


@pytest.mark.parametrize("build", [with_cmake, with_pkg_config])
def test_the_example_labels_cells(prefix, library, tmp_path, build):
    if "libasan" in run("objdump", "-p", library):
        pytest.skip("a sanitized library needs a sanitized program")
    build(prefix / "share/doc/cellarbor/examples", prefix, library, tmp_path)
    cellarbor("simulate", "mixed", "--cells", 200, "--genes", 300, "-o", tmp_path / "data")
    cells, model = tmp_path / "data/cells.h5ad", tmp_path / "model.h5"
    arguments = cells, "type", model, cells, tmp_path / "library"
    run(tmp_path / "label_cells", *arguments, OMP_WAIT_POLICY="passive")
    cellarbor("annotate", cells, "--model", model, "-o", tmp_path / "program")
    found, expected = (
        read_table(tmp_path / name / "labels.tsv") for name in ("library", "program")
    )
    assert len(found) == 600 and found == expected


def test_the_example_labels_cells_in_memory(prefix, library, tmp_path):
    if "libasan" in run("objdump", "-p", library):
        pytest.skip("a sanitized library needs a sanitized program")
    with_cmake(prefix / "share/doc/cellarbor/examples", prefix, library, tmp_path)
    lines = run(tmp_path / "in_memory", OMP_WAIT_POLICY="passive").splitlines()
    assert [line.split("\t")[1] for line in lines] == ["B cell", "T cell", "monocyte"] * 2
