"""Train the network for classes or for objects, and write it as ONNX."""

import argparse
import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional
from tqdm import tqdm, trange

from ..optimiser import Optimiser
from ..sources import Sources, load
from . import episodes
from .episodes import Episode
from .network import Refiner, refiner

_DRAW = {"classes": episodes.of_classes, "objects": episodes.of_objects}
_SIDE = 96
_BATCH = 16
_RATE = 5e-3


def draw(name: str, folder: Path, count: int, rng: Generator) -> list[Episode]:
    """Draw episodes from generated scenes and the real images in `folder`."""
    sources = Sources(load(folder), 2)
    stream = itertools.chain.from_iterable(_DRAW[name](rng, sources) for _ in itertools.count())
    return list(tqdm(itertools.islice(stream, count), total=count, mininterval=20))


def batch(rng: Generator, drawn: list[Episode]) -> list[torch.Tensor]:
    """Crop, flip and transpose some episodes. Of two places, a crop takes that with more outline."""
    crops = []
    for index in rng.integers(len(drawn), size=_BATCH):
        guide, odds, targets = drawn[index]
        corners = 2 * rng.integers(np.maximum(np.subtract(guide.shape[1:], _SIDE), 0) // 2 + 1, size=(2, 2))
        y, x = max(corners, key=lambda at: (targets[0, at[0] :, at[1] :][:_SIDE:4, :_SIDE:4] > 0).std())
        flips = tuple(1 + np.flatnonzero(rng.random(2) < 0.5))
        order = (0, *1 + rng.permutation(2))
        crop = []
        for planes, step in ((guide, 1), (odds, 2), (targets, 1)):
            side = _SIDE // step
            part = planes[:, y // step :, x // step :][:, :side, :side]
            if part.shape[1:] != (side, side):
                part = np.pad(part, [(0, 0), *((0, side - length) for length in part.shape[1:])], "symmetric")
            crop.append(np.flip(part, flips).transpose(order))
        crops.append(crop)
    return [torch.from_numpy(np.stack(each)).float() for each in zip(*crops, strict=True)]


def loss_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, plus Dice for the first output, so that a rare class counts."""
    known = targets >= 0
    wanted = targets.clamp(min=0)
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, known.float(), reduction="none").mean(
        (0, 2, 3)
    )
    found = logits[:, 0].sigmoid() * known[:, 0]
    dice = (2 * (found * wanted[:, 0]).sum((1, 2)) + 30) / ((found + wanted[:, 0]).sum((1, 2)) + 30)
    return entropy[0] + 4 * entropy[1:].sum() + 0.5 * (1 - dice.mean())


def train(network: Refiner, drawn: list[Episode], steps: int, rng: Generator) -> None:
    """Train with a rate that warms up, holds, and then falls to 0."""
    optimiser = Optimiser(network)
    mean = 0.0
    for step in (bar := trange(steps, mininterval=20)):
        guide, odds, targets = batch(rng, drawn)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(*(each.contiguous(memory_format=torch.channels_last) for each in (guide, odds)))
        loss = loss_of(logits.float(), targets)
        loss.backward()
        optimiser.step(torch.tensor(_RATE * min((step + 1) / 50, 1, 1.5 * (1 - step / steps))))
        mean += (loss.item() - mean) / min(step + 1, 200)
        bar.set_postfix(loss=f"{mean:.4f}", refresh=False)


def export(network: Refiner, path: Path) -> None:
    """Write a graph from "guide" and "odds" to "refined", with free sides."""
    example = (torch.zeros(1, 1, 32, 32), torch.zeros(1, network.from_odds.in_channels, 16, 16))
    names = {"guide": {2: "y", 3: "x"}, "odds": {2: "rows", 3: "columns"}, "refined": {2: "y", 3: "x"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            example,
            path,
            input_names=["guide", "odds"],
            output_names=["refined"],
            dynamic_axes=names,
            opset_version=17,
            dynamo=False,
        )


def main(words: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m training.learnt", description=__doc__)
    parser.add_argument("name", choices=_DRAW)
    parser.add_argument("sources", type=Path, help="the folder of real labelled images")
    parser.add_argument(
        "work", type=Path, help="a folder for episodes, weights and the ONNX file; a run continues from it"
    )
    parser.add_argument("--episodes", type=int, default=6000, help="how many to add to those in that folder")
    parser.add_argument("--steps", type=int, default=20000)
    arguments = parser.parse_args(words)
    name = arguments.name
    arguments.work.mkdir(exist_ok=True)
    earlier = sorted(arguments.work.glob(f"{name}-*.pickle"))
    rng = np.random.default_rng(len(earlier))
    drawn = draw(name, arguments.sources, arguments.episodes, rng)
    (arguments.work / f"{name}-{len(earlier)}.pickle").write_bytes(pickle.dumps(drawn))
    for path in earlier:
        drawn += pickle.loads(path.read_bytes())
    torch.manual_seed(0)
    network = refiner(name).to(memory_format=torch.channels_last)
    weights = arguments.work / f"{name}.pt"
    if weights.exists():
        network.load_state_dict(torch.load(weights))
    train(network, drawn, arguments.steps, rng)
    torch.save(network.state_dict(), weights)
    export(network, arguments.work / f"{name}.onnx")


if __name__ == "__main__":
    main()
