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
from training import examples, generator, network, sources, user  # noqa: E402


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


def distance_from_onnx(weights, model, planes):
    """The mean difference in probability between the weights of a file and an exported graph."""
    trained = network.UNet().eval()
    trained.load_state_dict(torch.load(weights))
    expected = trained(torch.from_numpy(planes[None])).detach().sigmoid()
    found = onnxruntime.InferenceSession(model.read_bytes()).run(None, {"planes": planes[None]})[0]
    assert found.shape == (1, network.OUTPUTS, *planes.shape[1:])
    return float((torch.from_numpy(found).sigmoid() - expected)[:, 0].abs().mean())


def some_planes(folder, ndim, count):
    made = examples.examples(np.random.default_rng(1), sources.Sources(sources.load(folder), ndim))
    return [each.planes for each in itertools.islice(made, count)]


def test_the_smallest_run_resumes_and_exports_what_it_learnt(folder, tmp_path):
    words = [str(folder), str(tmp_path), "--batch=1", "--buffer=1", "--validation=3", "--stop-after=1e-6"]
    saved = []
    for _ in range(2):
        command.main(words)
        saved.append(torch.load(tmp_path / "checkpoint.pt"))
    assert 0 < saved[0]["seconds"] < saved[1]["seconds"]
    steps = [int(each["weights"]["down.0.1.num_batches_tracked"]) for each in saved]
    assert steps == [2, 4]  # a batch of images and one of volumes in each run
    assert not torch.equal(*(each["weights"]["head.weight"] for each in saved))
    for ndim in (2, 3):
        (planes,) = some_planes(folder, ndim, 1)
        assert distance_from_onnx(tmp_path / "weights.pt", tmp_path / f"network{ndim}d.onnx", planes) < 0.1


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize(("graph", "start"), [("network", "weights.pt"), ("corrector", "corrector.pt")])
def test_the_shipped_graphs_are_the_weights_that_training_goes_on_from(folder, ndim, graph, start):
    weights = resources.files("training") / start
    shipped = resources.files("napari_transduction._priors.trained") / f"{graph}{ndim}d.onnx"
    assert np.mean([distance_from_onnx(weights, shipped, each) for each in some_planes(folder, ndim, 8)]) < 0.025


def test_volumes_in_a_batch_do_not_mix():
    torch.manual_seed(0)
    trained = network.UNet().eval()
    planes = torch.randn(2, cues.PLANES, 8, 16, 32)
    torch.testing.assert_close(trained(planes)[1:], trained(planes[1:]), atol=1e-3, rtol=1e-3)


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
    assert np.mean(right) > 0.9


def test_an_example_scores_the_pixels_that_its_seeds_lie_on(folder):
    made = examples.examples(np.random.default_rng(0), sources.Sources(sources.load(folder), 2))
    shares = []
    for planes, samples in itertools.islice(made, 60):
        cells = ((samples[examples.PLACE][::-1].T + 1) / 2 * planes.shape[1:]).astype(int)
        on_seeds = planes[cues.OWN][*np.minimum(cells, np.subtract(planes.shape[1:], 1)).T] > 0
        if on_seeds.any():
            shares.append(samples[examples.TARGET, on_seeds].mean())
    # A cell that holds a seed of a thin line is mostly not the line.
    assert np.median(shares) == 1
    assert np.mean(shares) > 0.9
