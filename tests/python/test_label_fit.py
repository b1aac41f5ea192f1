"""The fit of novelty works on what the program computes."""

import numpy as np
from test_annotate import annotate, train
from test_unknown import draw, each
from validation.fit import novelty_model as model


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
