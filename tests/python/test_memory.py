"""The estimate of --dry-run is at least the peak memory, and at most a third more."""

import os
import subprocess
import sys

import anndata
import pytest
from harness import MPIRUN, PROGRAM, cellarbor
from test_dry_run import estimates

SHAPES = {
    "few types": ("--batches=3", "--cells=1500", "--genes=6000", "--types=10"),
    "families": ("--batches=2", "--cells=4000", "--genes=2500", "--types=300"),
}

# A process inherits the peak of the one that starts it, so a small one has to.
LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss / 1024)
sys.exit(status != 0)"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    program = PROGRAM.read_bytes()
    if b"__asan_init" in program or b"__gcov_" in program:
        pytest.skip("an instrumented program takes other memory")
    folder = tmp_path_factory.mktemp("made")
    for name, sizes in SHAPES.items():
        cellarbor("simulate", "atlas", *sizes, "--query-cells=1000", "-o", folder / name)
        cells = folder / name / "cells.h5ad"
        cellarbor("train", cells, "--label-key=type", "-o", folder / name / "model.h5")
    plain = anndata.read_h5ad(folder / "few types/cells.h5ad")
    plain.write_h5ad(folder / "few types/gzip.h5ad", compression="gzip", compression_opts=1)
    return folder


def peak_of(*arguments, ranks):
    launcher = [*MPIRUN, "-np", ranks] if ranks > 1 else []
    command = [sys.executable, "-S", "-c", LAUNCHER, *launcher, PROGRAM, *arguments]
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "2"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("shape", "file", "job", "ranks"),
    [
        ("few types", "cells", "integrate --batch-key=batch", 1),
        ("few types", "gzip", "harmonize --batch-key=batch --label-key=label", 1),
        ("few types", "cells", "atlas --batch-key=batch --label-key=label", 1),
        ("few types", "cells", "atlas --batch-key=batch --label-key=label", 2),
        ("few types", "gzip", "train --label-key=type", 2),
        ("few types", "cells", "train --label-key=type --method=swarm", 1),
        ("few types", "cells", "annotate --model=model.h5", 1),
        ("few types", "cells", "evaluate --label-key=type --folds=2", 1),
        ("few types", "cells", "evaluate --label-key=type --query=query.h5ad", 1),
        ("families", "cells", "train --label-key=type", 1),
        ("families", "cells", "annotate --model=model.h5 --batch-key=batch", 1),
    ],
)
def test_the_estimate_is_a_little_over_the_peak(tmp_path, made, shape, file, job, ranks):
    words = [
        word.replace("=", f"={made / shape}/") if "." in word else word for word in job.split()
    ]
    words += [made / shape / f"{file}.h5ad", f"--threads={2 // ranks}", "--device=cpu"]
    words += ["--memory=1", "-o", tmp_path / "out"]
    estimate = estimates(*words)[ranks]
    assert 1 <= estimate / peak_of(*words, ranks=ranks) <= 4 / 3
