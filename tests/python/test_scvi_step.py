"""One step of scVI against scvi-tools', which tests/fixtures/make_scvi.py recorded."""

import numpy as np
import pytest
from harness import ROOT, probe
from scipy import sparse

FIXTURE = np.load(ROOT / "tests/fixtures/scvi.npz")
STACKS = "z_encoder.encoder", "decoder.px_decoder"


def under(arrays, prefix):
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def in_our_order(arrays, layers):
    """scvi-tools' parameters or gradients, laid out as tests/probe/scvi.c lists them."""
    parts = []
    for stack in STACKS:
        for layer in range(layers):
            own = under(arrays, f"{stack}.fc_layers.Layer {layer}.")
            parts += [own["0.weight"].T, own["1.weight"], own["1.bias"]]
    posterior = ["z_encoder.mean_encoder", "z_encoder.var_encoder"]
    parts.append(np.hstack([arrays[f"{head}.weight"].T for head in posterior]))
    parts.append(np.hstack([arrays[f"{head}.bias"] for head in posterior]))
    heads = ["decoder.px_scale_decoder.0", "decoder.px_dropout_decoder"]
    for kind in ("weight", "bias"):
        parts += [arrays[name] for head in heads if (name := f"{head}.{kind}") in arrays]
    return [part.ravel() for part in (*parts, arrays["px_r"])]


def errors_of(step):
    """Our errors, each as a share of the norm of what scvi-tools found."""
    layers, cells, units = step["masks"].shape
    parameters = under(step, "parameters/")
    logs = sparse.csr_matrix(np.log1p(step["counts"]))
    batch = step["batch"].astype(np.int32)
    normals = np.stack([step["learning/normals"], step["evaluating/normals"]])
    found = np.concatenate(in_our_order(parameters, layers))
    losses, means = np.zeros(2), np.zeros_like(normals[0])
    probe(
        "scvi_step",
        *(*logs.shape, logs.indptr.astype(np.int64), logs.indices, logs.data),
        *(batch, int(batch.max()) + 1, layers, units, means.shape[1]),
        *("decoder.px_dropout_decoder.bias" not in parameters, parameters["px_r"].ndim == 2),
        *(float(step["kl_weight"]), step["masks"], normals, found, losses, means),
    )
    gradients = in_our_order(under(step, "gradients/"), layers)
    ends = np.cumsum([len(part) for part in gradients])
    pairs = [
        (losses[0] / cells, step["learning/loss"]),
        (losses[1] / cells, step["evaluating/loss"]),
        (means, step["evaluating/means"]),
        *zip(np.split(found / cells, ends[:-1]), gradients, strict=True),
    ]
    return [np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) for ours, theirs in pairs]


@pytest.mark.parametrize("case", ["default", "nb", "by-batch", "nb-by-batch"])
def test_losses_means_and_every_gradient_match(case):
    np.testing.assert_array_less(errors_of(under(FIXTURE, f"{case}/")), 1e-4)
