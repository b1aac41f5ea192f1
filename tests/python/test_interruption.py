"""A run can be stopped or killed at any moment, and the same command then gives the same result."""

import contextlib
import json
import os
import re
import signal
import subprocess

import fault_check
import pytest
from fault_check import Job, contents, litter
from studies import save
from test_annotate import train
from test_discriminant import PLATFORMS, cells_of


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return fault_check.make_commands(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def job_of(commands, tmp_path):
    return lambda name, ranks=1: Job(commands[name], tmp_path / "place" / "result", ranks)


def stop(job, chance):
    """Ask the last rank alone to stop, at that chance to save."""
    done = job.run("stop", job.ranks - 1, chance)
    assert (done.returncode, job.output.exists()) == (1, False), done.stderr
    assert "stopped: stopped on request" in done.stderr
    return done.stderr


def finish(job, *words):
    done = job.adding(*words).run()
    assert done.returncode == 0, done.stderr
    assert not litter(job.output.parent)
    return done.stderr


STAGES = {
    "harmonize": {"components", "Harmony", "comparisons"},
    "grow": {"transport"},
    "train": {"screening", "members", "swarm heads"},
    "scvi": {"scvi"},
    "annotate": {"labelling"},
    "evaluate": {"folds"},
}


def stop_again_and_again(job):
    """Go on to the end, and give the stages that the last run resumed."""
    resumed = []
    for attempt in range(1, 100):
        chance = attempt + len(resumed)  # A stage that is done may still offer one.
        done = job.adding("--checkpoint-seconds=0").run("stop", 0, chance)
        resumed = re.findall("resuming from the checkpoint of (.*)", done.stderr)
        if done.returncode == 0:
            return set(resumed)
        assert "stopped: stopped on request" in done.stderr
    pytest.fail("it makes no progress")


@pytest.mark.parametrize("name", STAGES)
def test_a_run_that_is_stopped_in_every_stage_gives_the_same_result(job_of, name):
    job = job_of(name)
    unbroken = job.unbroken()
    assert stop_again_and_again(job) >= STAGES[name]
    assert contents(job.output) == unbroken


@pytest.mark.parametrize(("name", "chance"), [("harmonize", 2), ("annotate", 2), ("train", 5)])
def test_a_run_may_resume_on_other_ranks(job_of, name, chance):
    job = job_of(name)
    unbroken = job.unbroken()
    stop(job_of(name, 2), chance)
    assert "resuming" in finish(job)
    assert contents(job.output) == unbroken


def test_a_resumed_run_records_every_batch_that_it_adapted_to(tmp_path):
    train(tmp_path, cells_of(range(5), 60, 1))
    query = cells_of(range(5), 40, 2, PLATFORMS[0])
    files = [str(save(query[:, at:].copy(), tmp_path / f"q{at}.h5ad")) for at in range(3)]
    job = Job(["annotate", *files, f"--model={tmp_path}/model.h5"], tmp_path / "place" / "result")
    unbroken = job.unbroken()
    assert "labelling" in stop_again_and_again(job)
    assert contents(job.output) == unbroken
    adapted = json.loads((job.output / "run.json").read_text())["adapted"]
    assert [batch["strength"] > 0 for batch in adapted] == [True] * 3


def test_a_changed_option_or_input_starts_afresh(job_of, commands):
    job = job_of("train")
    stop(job, 2)
    said = finish(job, "--seed=1")
    assert "--seed has changed" in said and "resuming" not in said
    job.clear()
    stop(job, 2)
    os.utime(commands["train"][1])
    said = finish(job)
    assert "study1.h5ad has changed" in said and "resuming" not in said


@contextlib.contextmanager
def training(job):
    """A run that has begun to train, and would not end by itself."""
    endless = job.adding("--epochs=100000", "--patience=0", "--minibatch=1", "--learning-rate=1e-6")
    with subprocess.Popen(
        endless.adding("--checkpoint-seconds=1e9").line(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any("% done" in line for line in process.stderr)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_slurms_signals_save_and_stop(job_of, number):
    job = job_of("train")
    with training(job) as process:
        process.send_signal(number)
        assert "cellarbor: stopped on request; run the same command" in process.stderr.read()
        assert process.wait() == 1
    assert any(job.output.parent.glob(".cellarbor-result/checkpoints/*"))
    assert not job.output.exists()


def test_a_second_run_is_refused_and_ctrl_c_leaves_nothing(job_of):
    job = job_of("train")
    with training(job) as process:
        second = job.adding("--force").run()
        assert second.returncode == 1
        assert "another run is writing it" in second.stderr.splitlines()[0]
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert not job.output.parent.exists()


@pytest.mark.parametrize("name", ["annotate", "train"])
def test_a_kill_at_each_step_of_publishing_loses_and_mixes_nothing(job_of, name):
    job = job_of(name)
    new = job.unbroken()
    earlier = job.adding("--seed=1", *["--cluster-key=type"] * (name == "annotate"))
    for step in range(1, 100):
        job.clear()
        old = earlier.finish()
        status = job.adding("--force").run("kill", 0, step).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        fault_check.check_remains(job, old, new)
        assert "exists already" in job.run().stderr
        assert contents(job.output) in (old, new)
        assert not litter(job.output.parent)
    assert step > 3 and contents(job.output) == new


def test_a_sample_of_random_kills(job_of):
    fault_check.check_kills([job_of("harmonize"), job_of("train")], 2, seed=0)


def test_a_sample_of_full_disks(job_of):
    fault_check.check_full_disk(job_of("train", 2), 2)


@pytest.mark.parametrize(("name", "rank"), [("harmonize", 1), ("train", 0), ("annotate", 1)])
def test_a_sample_of_failed_allocations(job_of, name, rank):
    fault_check.check_allocations(job_of(name, 2), rank, every=97)
