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
    stages = []
    for attempt in range(1, 100):
        chance = attempt + len(stages)  # A stage that is done may still offer one.
        done = job.adding("--checkpoint-seconds=0").run("stop", 0, chance)
        stages = re.findall("resuming from the checkpoint of (.*)", done.stderr)
        if done.returncode == 0:
            return set(stages)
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


def resumed(said):
    return set(re.findall("resuming from the checkpoint of (.*)", said))


# Within QDA's limit for the labels of any one study, but not for the 9 types of their tree.
TOO_LARGE = ("--discriminant=qda", "--members=8700")
OF_TREE = {"components", "Harmony", "comparisons", "the tree"}


def fail_in_training(job, *words):
    done = job.adding(*TOO_LARGE, *words).run()
    assert (done.returncode, job.output.exists()) == (1, False), done.stderr
    assert "Fitting members" in done.stderr and "QDA's covariances" in done.stderr
    return done.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_atlas_that_fails_in_training_keeps_its_tree(job_of, ranks):
    corrected = ("--no-report", "--kept-cells=100")
    job = job_of("atlas")
    unbroken = job.adding(*corrected).unbroken()
    said = fail_in_training(job_of("atlas", ranks), "--checkpoint-seconds=0")
    assert f"kept in {job.output.parent}/.cellarbor-result/checkpoints" in said
    assert resumed(finish(job, *corrected)) == OF_TREE
    assert contents(job.output) == unbroken


def test_a_short_run_that_fails_leaves_nothing(job_of):
    job = job_of("atlas")
    assert "kept in" not in fail_in_training(job)
    assert not job.output.parent.exists()


@pytest.mark.parametrize(
    ("option", "kept"),
    [
        ("--components=7", set()),
        ("--group-cells=20", {"components", "Harmony"}),
        ("--no-names", {"components", "Harmony"}),
        ("--members=3", OF_TREE),
    ],
)
def test_a_changed_option_costs_only_the_stages_that_may_read_it(job_of, option, kept):
    job = job_of("atlas")
    fail_in_training(job, "--checkpoint-seconds=0")
    job.words = [word for word in job.words if word.split("=")[0] != option.split("=")[0]]
    said = finish(job, option)
    assert resumed(said) == kept and "has changed" in said


def test_labels_outlast_a_full_disk_and_a_move(job_of):
    job = job_of("annotate")
    unbroken = job.adding("--no-report").unbroken()
    done = job.adding("--checkpoint-seconds=0").run("limit", 0, 100_000)
    assert done.returncode == 1 and "Writing results" in done.stderr, done.stderr
    moved = Job(job.words, job.output.with_name("elsewhere"))
    job.output.with_name(".cellarbor-result").rename(job.output.with_name(".cellarbor-elsewhere"))
    assert resumed(finish(moved, "--no-report")) == {"labelling"}
    assert contents(moved.output) == unbroken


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
