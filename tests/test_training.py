"""The training command, on a folder of made-up cases. These need the `training` extra."""

import itertools
from importlib import resources

import numpy as np
import onnxruntime
import plain
import pytest

from napari_transduction._priors.trained import cues

torch = pytest.importorskip("torch")
from training import __main__ as command  # noqa: E402
from training import examples, export, generator, network, sources, user  # noqa: E402


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("sources"), np.random.default_rng(0)
    for name, shape in (("discs", (60, 70)), ("balls", (24, 40, 44))):
        (root / name).mkdir()
        for number in range(sources.HELD_OUT):
            truth = 1 + plain.disc(shape, np.array(shape) // 2, 6 + number / 2).astype(np.uint8)
            np.savez(
                root / name / f"{number:02}.npz",
                truth=truth,
                image=rng.integers(40, size=shape, dtype="u1") + 90 * truth,
            )
    return root


def run(path, planes):
    return onnxruntime.InferenceSession(path).run(None, {"planes": planes})[0]


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_smallest_run_resumes_and_exports_what_it_learnt(folder, tmp_path, ndim):
    words = [
        str(folder),
        str(tmp_path),
        f"--ndim={ndim}",
        "--batch=1",
        "--buffer=1",
        "--validation=2",
        "--stop-after=1e-6",
    ]
    saved = []
    for _ in range(2):
        command.main(words)
        saved.append(torch.load(tmp_path / f"network{ndim}d.pt"))
    assert [each["step"] for each in saved] == [1, 2]
    assert not torch.equal(*(each["weights"]["head.weight"] for each in saved))

    trained = network.UNet(ndim).eval()
    trained.load_state_dict(saved[1]["weights"])
    planes = torch.randn(1, cues.PLANES, *(16, 48, 32)[-ndim:], generator=torch.Generator().manual_seed(0))
    exported = run(tmp_path / f"network{ndim}d.onnx", planes.numpy())
    np.testing.assert_allclose(exported, trained(planes).detach(), atol=0.01)
    shipped = resources.files("napari_transduction._priors.trained") / f"network{ndim}d.onnx"
    trained.load_state_dict(export.exported_weights(shipped), strict=False)
    np.testing.assert_allclose(
        run(shipped.read_bytes(), planes.numpy()), trained(planes).detach(), atol=0.01, rtol=1e-3
    )


def test_held_out_cases_are_not_trained_on(folder):
    areas = [{(c.source, c.truth.sum()) for c in sources.load(folder, held_out=each)} for each in (False, True)]
    assert [len(each) for each in areas] == [2 * sources.HELD_OUT - 2, 2]
    assert not areas[0] & areas[1]


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_simulated_user_paints_what_is_meant(folder, ndim):
    rng, known = np.random.default_rng(0), sources.Sources(sources.load(folder), ndim)
    paintings = filter(None, (user.paint(rng, generator.draw_scene(rng, known)) for _ in range(20)))
    right = [np.mean(each.seeds == each.truth, where=each.seeds > 0) for each in paintings if each.seeds.any()]
    assert len(right) > 12
    assert np.median(right) == 1
    assert min(right) > 0.4


def test_an_example_scores_the_pixels_that_its_seeds_lie_on(folder):
    made = examples.examples(np.random.default_rng(0), sources.Sources(sources.load(folder), 2))
    targets = []
    for planes, samples in itertools.islice(made, 60):
        cells = ((samples[examples.PLACE][::-1].T + 1) / 2 * planes.shape[1:]).astype(int)
        on_seeds = planes[cues.OWN][*np.minimum(cells, np.subtract(planes.shape[1:], 1)).T] > 0
        targets += list(samples[examples.TARGET, on_seeds])
    assert np.mean(targets) > 0.9
