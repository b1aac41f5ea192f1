"""Several ranks write one result, and count what they hold and send."""

import errno
import fcntl
import json
import os
import subprocess
import zlib

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import BUILD, MPIRUN, cellarbor, read_table
from studies import counts, run, save, study

CELLS, DIMENSIONS = (900, 1500), 600


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """The larger file comes second, so that cells are not numbered in input order."""
    folder, random, paths = tmp_path_factory.mktemp("studies"), np.random.default_rng(0), []
    for cells in CELLS:
        kinds = random.integers(0, 2, cells)
        data = study(counts(cells, 5), label=np.array(["=T", 'a,"b"'])[kinds])
        data.obsm["X"] = (random.normal(size=(cells, DIMENSIONS)) + kinds[:, None]).astype("f4")
        data.obs_names = [f"{cells}:{cell}" for cell in range(cells)]
        paths.append(save(data, folder / f"{cells}.h5ad"))
    options = ("--embedding", "X", "--group-cells", 20, "--order-cells", 50, "--threads", 1)
    return ["harmonize", *paths, "--label-key", "label", *options]


def run_with_last_rank(arguments, *wrapper):
    """Three ranks, of which the last starts through another command."""
    command = [BUILD / "cellarbor", *arguments]
    words = [*MPIRUN, "--mca", "btl", "self,tcp"]
    words += ["--mca", "btl_tcp_if_include", "lo"]  # shared memory is a file, and has a size
    words += ["-np", 2, *command, ":", "-np", 1, *wrapper, *command]
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    return subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=120, env=environment
    )


def assert_same_files(folder, other):
    for name in ("cells.h5ad", "labels.tsv"):
        assert (folder / name).read_bytes() == (other / name).read_bytes(), name
    assert_checksums(folder)


def assert_checksums(folder):
    listed = json.loads((folder / "run.json").read_text())["outputs"]
    for path in set(folder.iterdir()) - {folder / "run.json"}:
        contents = path.read_bytes()
        assert listed[path.name] == {"bytes": len(contents), "crc32": f"{zlib.crc32(contents):08x}"}


def test_ranks_write_the_bytes_of_one_process_without_sending_the_matrix(tmp_path, arguments):
    cellarbor(*arguments, "-o", tmp_path / "alone")
    cellarbor(*arguments, "-o", tmp_path / "ranks", ranks=3)
    assert_same_files(tmp_path / "ranks", tmp_path / "alone")
    given = np.vstack([anndata.read_h5ad(path).obsm["X"] for path in arguments[1:3]])
    found = anndata.read_h5ad(tmp_path / "ranks" / "cells.h5ad").obsm["X_cellarbor"]
    np.testing.assert_array_equal(found, given)
    (alone,) = json.loads((tmp_path / "alone" / "run.json").read_text())["each_rank"]
    assert alone["sent_bytes"] == alone["received_bytes"] == 0 < alone["peak_memory_bytes"]
    ranks = json.loads((tmp_path / "ranks" / "run.json").read_text())["each_rank"]
    assert len(ranks) == 3
    # Samples go to every rank alike. Gathering would bring rank 0 two thirds of the matrix more.
    received = [rank["received_bytes"] for rank in ranks]
    assert 0 < max(received) < min(received) + given.nbytes / 4


@pytest.mark.parametrize(("limit", "name"), [(1000, "labels.tsv"), (1_000_000, "cells.h5ad")])
def test_a_write_that_fails_on_one_rank_ends_them_all(tmp_path, arguments, limit, name):
    done = run_with_last_rank([*arguments, "-o", tmp_path / "out"], "prlimit", f"--fsize={limit}")
    assert done.returncode == 1, done.stderr
    assert name in done.stderr and "cannot write it (File too large)" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "fault", [("stale", 100), ("locks", errno.ENOLCK), ("locks", errno.ENOSYS)], ids=str
)
def test_a_file_system_with_cached_sizes_or_without_locks(tmp_path, arguments, fault):
    options = ["--label-key=label", "--embedding=X", "--group-cells=20", f"--output={tmp_path}/out"]
    command = [BUILD / "tests" / "faulty", fault[0], "0", str(fault[1]), *arguments[:3], *options]
    subprocess.run(command, check=True, timeout=120)
    assert_checksums(tmp_path / "out")


def test_an_input_that_another_program_is_writing_is_refused(tmp_path, arguments):
    with open(arguments[1]) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        said = cellarbor(*arguments, "-o", tmp_path / "out", status=1).stderr
    assert "another program has it open for writing" in said


def test_an_output_that_only_some_ranks_can_reach(tmp_path, arguments):
    hide = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path)
    if subprocess.run([*hide, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount")
    arguments = ["atlas", *arguments[1:]]
    cellarbor(*arguments, "-o", tmp_path / "alone")
    done = run_with_last_rank([*arguments, "-o", tmp_path / "ranks"], *hide)
    assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path / "ranks", tmp_path / "alone")
    assert_kept_cells(tmp_path / "ranks", arguments)


def assert_kept_cells(folder, arguments):
    kept = anndata.read_h5ad(folder / "reference.h5ad")
    given = anndata.concat([anndata.read_h5ad(path) for path in arguments[2:0:-1]])
    assert list(kept.obs_names) == list(given.obs_names)
    is_kept = (kept.obs["kept"] == "yes").to_numpy()[:, None]
    assert 0 < is_kept.sum() < len(kept)
    np.testing.assert_array_equal(kept.obsm["X"], given.obsm["X"] * is_kept)
    np.testing.assert_array_equal(kept.X.toarray(), given[:, kept.var_names].X.toarray() * is_kept)
    with h5py.File(folder / "reference.h5ad") as file:
        assert file["X/indptr"].dtype == file["X/indices"].dtype
    kept.X.eliminate_zeros()  # as scanpy's quality metrics do; it refuses two types of index


def test_ranks_and_threads_write_and_check_an_atlas(tmp_path, arguments):
    arguments = ["atlas", *arguments[1:-2]]
    cellarbor(*arguments, "--threads", 3, "-o", tmp_path / "alone")
    cellarbor(*arguments, "--threads", 1, "-o", tmp_path / "ranks", ranks=2)
    for one, other in (("alone", "ranks"), ("ranks", "alone")):
        assert_same_files(tmp_path / one, tmp_path / other)
        assert_kept_cells(tmp_path / one, arguments)
    with open(tmp_path / "ranks" / "cells.h5ad", "r+b") as file:
        file.seek(-1, os.SEEK_END)  # in the last rank's share
        file.write(b"\xff")
    graft = ["graft", *arguments[1:5], "--atlas", tmp_path / "ranks", "-o", tmp_path / "grafted"]
    assert "cells.h5ad: is damaged or changed" in cellarbor(*graft, ranks=2, status=1).stderr


def tangled_names(count, seed):
    """Repeats, names that look like numbered repeats, and every length from none to a long one."""
    random = np.random.default_rng(seed)
    ends = random.choice(["", "", "-1", "-2", "-3", "-01", "-1-1", "-", "-2x"], count)
    names = [f"γ{stem}{end}" for stem, end in zip(random.integers(0, 500, count), ends)]
    for length in (*range(20), 0, 60_000):
        names[random.integers(count)] = "n" * length
    return names


@pytest.mark.filterwarnings("ignore")
def test_names_are_anndatas_at_any_number_of_ranks(tmp_path):
    """There are more than rank 0 gathers at once."""
    parts = [tangled_names(1000, 0), tangled_names(33_000, 1)]
    paths = []
    for names, options in zip(parts, ({"compression": "gzip"}, {})):
        cells = study(counts(len(names), 2))
        cells.obs.index = pd.Index(names, dtype=object if options else "string")
        paths.append(save(cells, tmp_path / f"{len(names)}.h5ad", **options))
    run(*paths, output=tmp_path / "alone")
    run(*paths, output=tmp_path / "ranks", ranks=3)
    assert_same_files(tmp_path / "ranks", tmp_path / "alone")
    names, path = parts[0] + parts[1], tmp_path / "alone" / "cells.h5ad"
    assert [row["cell"] for row in read_table(tmp_path / "alone" / "labels.tsv")] == names
    obs = anndata.read_h5ad(path).obs
    assert list(obs["cell"]) == names
    assert list(obs.index) == list(anndata.utils.make_index_unique(pd.Index(names)))
    with h5py.File(path, "r+") as file:
        assert h5py.check_string_dtype(file["obs/_index"].dtype) == ("utf-8", None)
        assert file["var/_index"].chunks  # or h5repack cannot compress the file
        names[::7] = [f"edited{at}" for at in range(0, len(names), 7)]
        file["obs/cell"][::7] = names[::7]
    edited = anndata.read_h5ad(path).obs
    assert list(edited["cell"]) == names and edited.index.equals(obs.index)
