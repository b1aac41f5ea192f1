"""tools/label-fit works on what the program computes, and on no other program's evidence."""

import numpy as np
from labelfit import model
from labelfit.main import folder_for
from test_annotate import annotate, train
from test_unknown import draw, each


def test_the_tool_and_the_program_give_one_novelty(tmp_path):
    weights = {
        "foreign": {"one": 1.0, "shown": -4.0},
        "relative": {"one": -3.0, "departure": 1.0},
        "alone": {"one": 30.0, "cell_along": -30.0},
        "known": {"one": 1.0},
        "right": {"one": 1.0},
    }
    train(tmp_path, draw(each(range(4), 50), 0))
    options = ["--evidence", "--novelty-weights", model.write_table(weights, tmp_path / "own.tsv")]
    found = annotate(tmp_path, tmp_path / "model.h5", draw(each(range(4), 50)), options=options)
    cells = found.obs.rename(columns=lambda name: name.removeprefix("evidence_"))
    assert cells["stray"].max() > 1
    np.testing.assert_allclose(model.novelty_of(cells, weights), cells["novelty"], rtol=1e-3)


def test_evidence_is_kept_for_one_program_and_one_choice_of_tissues(tmp_path):
    program = tmp_path / "program"
    program.write_bytes(b"first")
    first = folder_for(tmp_path, program, ["gut", "blood"])
    assert folder_for(tmp_path, program, ["blood", "gut"]) == first
    assert folder_for(tmp_path, program, ["gut"]) != first
    program.write_bytes(b"second")
    assert folder_for(tmp_path, program, ["gut", "blood"]) != first
