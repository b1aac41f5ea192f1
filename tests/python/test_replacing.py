"""What --force replaces, and what it leaves as it was."""

import fcntl
import os
import shutil
import stat
import struct
import subprocess
import tarfile
import time

import pytest
from harness import BUILD, MPIRUN, ROOT, cellarbor, read_table
from studies import counts, gene_names, save, study

SMALL = ("--cells", 60, "--genes", 200)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The atlas and the model are of the first released version."""
    folder = tmp_path_factory.mktemp("made")
    with tarfile.open(ROOT / "tests" / "formats" / "model_1_folder_1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture
def atlas(made, tmp_path):
    return shutil.copytree(made / "atlas", tmp_path / "atlas")


def force(made, command, out, status=0):
    files = [made / "data" / "study3.h5ad"]
    arguments = {
        "annotate": [*files, "--model", made / "swarm.h5"],
        "graft": [*files, "--atlas", made / "atlas"],
        "simulate": ["mixed", *SMALL],
        "atlas": [*files, f"{made}/data/query.h5ad:type", "--label-key", "label"],
    }.get(command, [*files, "--label-key", "label"])
    return cellarbor(command, *arguments, "-o", out, "--force", status=status).stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    "command", ["annotate", "harmonize", "integrate", "evaluate", "simulate", "graft"]
)
def test_no_other_command_replaces_an_atlas(made, atlas, command):
    assert "holds a result of 'atlas'" in force(made, command, atlas, status=1)
    assert contents(atlas) == contents(made / "atlas")


@pytest.mark.parametrize("name", ["run.json", "cells.h5ad", "labels.tsv", "report.html"])
def test_a_users_file_with_the_name_of_a_result_stays(made, tmp_path, name):
    (tmp_path / name).write_text('{"command": "annotate"}')
    assert f"{name}: it is no part of an earlier result" in force(made, "annotate", tmp_path, 1)
    assert contents(tmp_path) == {name: b'{"command": "annotate"}'}


def test_a_model_replaces_only_a_model_that_stands_alone(made, atlas):
    (atlas / "notes.txt").write_text("mine")
    before = contents(atlas)
    for name in ("notes.txt", "reference.h5ad", "tree.tsv"):
        assert "it is no model" in force(made, "train", atlas / name, status=1)
    assert "part of a result of 'atlas'" in force(made, "train", atlas / "model.h5", status=1)
    assert contents(atlas) == before
    own = shutil.copy(made / "swarm.h5", atlas / "own.h5")
    own.chmod(0o640)
    force(made, "train", own)
    assert own.read_bytes() != (made / "swarm.h5").read_bytes() and mode(own) == 0o640


def test_edits_own_files_and_permissions_outlast_a_new_atlas(made, atlas):
    (atlas / "notes.txt").write_text("mine")
    modes = {"reference.h5ad": 0o600, "model.h5": 0o444, "run.json": 0o664, ".": 0o750}
    for name, wanted in modes.items():
        (atlas / name).chmod(wanted)
    for edit, kept in (("one", "tree.edited.tsv"), ("two", "tree.edited2.tsv")):
        (atlas / "tree.tsv").write_text(edit)
        assert f"is kept as {kept}" in force(made, "atlas", atlas)
    found = contents(atlas)
    assert [found[name] for name in sorted(found) if "edited" in name] == [b"one", b"two"]
    assert found["notes.txt"] == b"mine"
    assert "study3" in {row["batch"] for row in read_table(atlas / "tree.tsv")}
    assert {name: mode(atlas / name) for name in modes} == modes


def test_the_group_and_the_access_list_stay(made, tmp_path):
    force(made, "simulate", tmp_path)
    path, name = tmp_path / "cells.h5ad", "system.posix_acl_access"
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    group = 12345 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    try:
        os.chown(path, -1, group)
        os.setxattr(path, name, listed)
    except OSError as refusal:
        pytest.skip(f"this file system has no access lists: {refusal}")
    force(made, "simulate", tmp_path)
    assert (os.getxattr(path, name), path.stat().st_gid) == (listed, group)


def test_a_replacement_is_private_while_it_is_written(made, tmp_path):
    """The run's messages go to a full pipe, so it waits at the first, once its folder is made."""
    out = tmp_path / "out"
    files = [made / "data" / name for name in ("study3.h5ad", "query.h5ad:type")]
    command = ["harmonize", *files, "--label-key", "label", "-o", out, "--force"]
    cellarbor(*command)
    assert mode(out) == mode(made / "data")
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen([BUILD / "cellarbor", *command], stderr=writing) as running:
        os.close(writing)
        while running.poll() is None and not (made := list(out.glob(".cellarbor/unfinished-*"))):
            time.sleep(0.01)
        modes = [mode(folder) for folder in made]
        with open(reading, "rb") as messages:
            messages.read()
    assert (modes, running.returncode) == ([0o700], 0)


@pytest.mark.parametrize("command", ["simulate", "train"])
def test_the_output_may_be_a_link_to_a_new_place(made, tmp_path, command):
    (tmp_path / "project").mkdir()
    link = tmp_path / "project" / "out"
    link.symlink_to("../second")
    (tmp_path / "second").symlink_to(tmp_path / "scratch" / "deep" / "result")
    for _ in range(2):
        force(made, command, link)
        assert link.is_symlink() and link.exists()
        assert os.listdir(tmp_path / "scratch" / "deep") == ["result"]
    (tmp_path / "loop").symlink_to("loop")
    assert "cannot write there" in force(made, command, tmp_path / "loop", status=1)


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_full_disk_is_called_that(made, tmp_path, ranks):
    """Each size of a real file system, which only this run sees, fills at another file."""
    script = 'mount -t tmpfs -o "size=$1" none "$2" && shift 2 && exec "$@"'
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*alone, "4k", tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("no file system can be mounted here")
    query = save(study(counts(3000, 200), gene_names(200, "gene")), tmp_path / "query.h5ad")
    (tmp_path / "disk").mkdir()
    command = [*([*MPIRUN, "-np", str(ranks)] if ranks else []), BUILD / "cellarbor", "annotate"]
    command += [query, "--model", made / "swarm.h5", "-o", tmp_path / "disk" / "out", "--threads=1"]
    for size in ("8k", "220k", "300k"):
        words = [*alone, size, tmp_path / "disk", *command]
        done = subprocess.run(words, capture_output=True, text=True, timeout=120)
        assert done.returncode == 1 and "the disk is full" in done.stderr, done.stderr
