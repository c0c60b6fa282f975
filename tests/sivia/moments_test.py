"""The share of one box that the second-order bounds prove, against a fine quadrature."""

import numpy as np
import pytest
from scipy.stats import qmc


@pytest.mark.parametrize("variables", [1, 2, 3, 6, 8])
def test_a_single_box_holds_the_share_of_a_steep_network(command, write_network, variables):
    random = np.random.default_rng(variables)
    offsets = 2 * qmc.Sobol(variables, seed=0).random(1 << 17) - 1
    gaps = []
    for trial in range(30):
        units = random.integers(1, 12)
        layers = [
            [np.float32(random.normal(0, 4, shape)).astype(float) for shape in shapes]
            for shapes in (((variables, units), units), ((units, 1), 1))
        ]
        # Some units turn within the box, whose radius goes from coarse to fine.
        layers[0][1] = np.float32(layers[0][1] / 4).astype(float)
        radius = 2.0 ** -random.uniform(1, 6) / variables
        (w, b), (v, c) = layers
        values = (np.tanh(radius * offsets @ w + b) @ v + c)[:, 0]
        low, high = (float(f"{x:.6g}") for x in np.quantile(values, np.sort(random.random(2))))
        low, high = [(low, np.inf), (-np.inf, high), (low, high)][trial % 3]
        where = " and ".join(
            [f"y0 >= {low}"] * (trial % 3 != 1) + [f"y0 <= {high}"] * (trial % 3 != 0)
        )
        write_network("net.onnx", layers, "Tanh")
        result = command(
            f"invert net.onnx --domain={-radius}:{radius} --where '{where}' --gap 1 "
            f"--precision {'single' if trial % 2 else 'double'}"
        )
        assert result["boxes_evaluated"] == 1
        share = np.mean((values >= low) & (values <= high))
        error = 2e-3 if variables > 2 else 4e-4
        assert result["share"]["lower"] - error <= share <= result["share"]["upper"] + error, trial
        gaps.append(result["gap"])
    assert np.median(gaps) < 0.1
