"""Train one network and export it. Give the same command again to go on from the last checkpoint."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import torch

from napari_transduction._priors.trained import cues

from . import sources
from .examples import Example, examples
from .export import export, exported_weights
from .loss import losses
from .network import UNet
from .optimiser import Optimiser
from .replay import Replay

CUES = {"intensity": slice(cues.RELATIVE, cues.INSIDE), "density": cues.DENSITY, "distance": cues.DISTANCE}
_WARM_UP_STEPS = 150
# The learning rate falls to nothing over this last share of the time.
_DECAY = 0.7
# Batches of one shape have statistics of their own, so over this last share the running ones are used, as in ONNX.
_FROZEN = 0.2
_SECONDS_BETWEEN_CHECKPOINTS = 120


def parse(words: list[str] | None) -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sources, each a folder of .npz cases")
    parser.add_argument("output", type=Path, help="the folder for the checkpoint and the ONNX file")
    parser.add_argument("--ndim", type=int, choices=[2, 3], required=True)
    parser.add_argument("--start", type=Path, help="an exported network to train further, such as a shipped one")
    parser.add_argument("--minutes", type=float, default=600, help="the length of the whole schedule")
    parser.add_argument("--stop-after", type=float, default=np.inf, help="minutes of it to run now")
    parser.add_argument("--rate", type=float, default=2e-3, help="the highest learning rate")
    parser.add_argument("--batch", type=int, default=200_000, help="cells in a batch")
    parser.add_argument("--buffer", type=int, default=3_000_000, help="cells of each shape kept for replay")
    parser.add_argument("--workers", type=int, default=0, help="processes that make examples")
    parser.add_argument("--validation", type=int, default=200, help="examples from held-out cases and generated scenes")
    parser.add_argument("--without", choices=CUES, help="hide a cue from the network, to measure what it is worth")
    return parser.parse_args(words)


def main(words: list[str] | None = None) -> None:
    """Run the command."""
    arguments = parse(words)
    ndim = arguments.ndim
    length = 60 * arguments.minutes
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    arguments.output.mkdir(parents=True, exist_ok=True)
    checkpoint = arguments.output / f"network{ndim}d.pt"
    torch.manual_seed(0)
    network = UNet(ndim)
    step = 0
    seconds = 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["weights"])
        step = saved["step"]
        seconds = saved["seconds"]
    elif arguments.start:
        network.load_state_dict(exported_weights(arguments.start), strict=False)
    if arguments.without:
        shown = torch.ones(cues.PLANES, *[1] * ndim, dtype=torch.bfloat16, device=device)
        shown[CUES[arguments.without]] = 0
        network.register_forward_pre_hook(lambda _, planes: planes[0] * shown.to(planes[0]))
    held_out = sources.Sources(sources.load(arguments.data, held_out=True), ndim)
    # Made first, so that the workers inherit compiled kernels.
    validation = list(itertools.islice(examples(np.random.default_rng(0), held_out), arguments.validation))
    training = sources.Sources(sources.load(arguments.data), ndim)
    replay = Replay(training, [1, step], device, arguments.buffer, arguments.workers)
    network.to(device, memory_format=torch.channels_last if ndim == 2 else torch.channels_last_3d)
    optimiser = Optimiser(network)
    stop = min(length, seconds + 60 * arguments.stop_after)
    start = time.monotonic() - seconds
    first_step = step
    while seconds < stop:
        pause = min(stop, seconds + _SECONDS_BETWEEN_CHECKPOINTS)
        errors = []
        while seconds < pause:
            step += 1
            network.train(seconds < (1 - _FROZEN) * length)
            loss, error = losses(network, *replay.batch(arguments.batch))
            share = min((step - first_step) / _WARM_UP_STEPS, 1, (1 - seconds / length) / _DECAY)
            optimiser.step(loss, arguments.rate * share)
            errors.append(error.mean())
            seconds = time.monotonic() - start
        weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
        torch.save({"weights": weights, "step": step, "seconds": seconds}, draft := checkpoint.with_suffix(".partial"))
        draft.replace(checkpoint)
        print(
            f"{ndim}D, {seconds / 60:.1f} minutes, step {step}, {replay.made.total()} new examples:"
            f" error {100 * torch.stack(errors[-500:]).mean():.2f}, held out {validate(network, validation):.2f}",
            flush=True,
        )
    replay.close()
    export(network.cpu().eval(), checkpoint.with_suffix(".onnx"))


@torch.no_grad()
def validate(network: UNet, validation: list[Example]) -> float:
    """The mean error in percent."""
    network.eval()
    device = next(network.parameters()).device
    errors = []
    for _, some in itertools.groupby(
        sorted(validation, key=lambda each: each.planes.shape), lambda each: each.planes.shape
    ):
        errors.append(
            losses(network, *(torch.from_numpy(np.stack(each)).to(device) for each in zip(*some, strict=True)))[1]
        )
    return 100 * float(torch.cat(errors).mean())


if __name__ == "__main__":
    main()
