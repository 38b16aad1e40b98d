"""The training command of the networks for classes and objects. It needs the `training` extra."""

import numpy as np
import onnxruntime
import pytest

torch = pytest.importorskip("torch")
from training.learnt import __main__ as command  # noqa: E402
from training.learnt.network import refiner  # noqa: E402


@pytest.mark.slow
@pytest.mark.parametrize(("name", "planes"), [("classes", 2), ("objects", 4)])
def test_a_short_run_exports_its_weights(tmp_path, name, planes):
    command.main([name, str(tmp_path), str(tmp_path / "work"), "--episodes", "3", "--steps", "2"])
    network = refiner(name)
    network.load_state_dict(torch.load(tmp_path / "work" / f"{name}.pt"))
    rng = np.random.default_rng(0)
    inputs = {"guide": rng.random((1, 1, 48, 64), np.float32), "odds": rng.random((1, planes, 24, 32), np.float32)}
    exported = onnxruntime.InferenceSession(tmp_path / "work" / f"{name}.onnx").run(None, inputs)[0]
    np.testing.assert_allclose(exported, network(*map(torch.from_numpy, inputs.values())).detach(), atol=1e-4)
