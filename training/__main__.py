"""Train the network and export it. Give the same command again to go on from the last checkpoint."""

import argparse
import functools
import itertools
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from . import sources
from .ablation import CUES, hide
from .examples import examples
from .export import export
from .learner import Learner, Schedule
from .loss import mean_error
from .network import UNet

# New weights are normalised by each batch's statistics for this share of the time.
_SETTLING = 0.2
_CALIBRATION_EXAMPLES = 100
_SECONDS_BETWEEN_CHECKPOINTS = 300


def parse(words: list[str] | None) -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sources, each a folder of .npz cases")
    parser.add_argument("output", type=Path, help="the folder for the checkpoint and the ONNX files")
    parser.add_argument("--start", type=Path, help="a weights.pt to train further, such as training/weights.pt")
    parser.add_argument("--minutes", type=float, default=600, help="the length of the whole schedule")
    parser.add_argument("--stop-after", type=float, default=np.inf, help="minutes of it to run now")
    parser.add_argument("--rate", type=float, default=2e-3, help="the highest learning rate")
    parser.add_argument("--batch", type=int, default=250_000, help="cells in a step")
    parser.add_argument("--buffer", type=int, default=60_000_000, help="cells that a learner keeps for replay")
    parser.add_argument("--learners", type=int, default=1, help="processes that train on the CPU, one for each core")
    parser.add_argument("--workers", type=int, default=0, help="processes that make examples for a GPU")
    parser.add_argument("--validation", type=int, default=300, help="images, and a third as many volumes, held out")
    parser.add_argument("--without", choices=CUES, help="hide a cue from the network, to measure what it is worth")
    return parser.parse_args(words)


def main(words: list[str] | None = None) -> None:
    """Run the command."""
    arguments = parse(words)
    arguments.output.mkdir(parents=True, exist_ok=True)
    checkpoint = arguments.output / "checkpoint.pt"
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = UNet()
    seconds = 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["weights"])
        seconds = saved["seconds"]
    elif arguments.start:
        network.load_state_dict(torch.load(arguments.start))
    if arguments.without:
        network.register_forward_pre_hook(lambda _, inputs: hide(inputs[0], arguments.without))
    network.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last).share_memory()

    held_out = sources.load(arguments.data, held_out=True)
    # Made first, so that other processes inherit compiled kernels.
    validation = {
        ndim: list(itertools.islice(examples(np.random.default_rng(0), sources.Sources(held_out, ndim)), count))
        for ndim, count in {2: arguments.validation, 3: -(-arguments.validation // 3)}.items()
    }
    cases = sources.load(arguments.data)
    length = 60 * arguments.minutes
    stop = min(length, seconds + 60 * arguments.stop_after)
    settling = 0 if arguments.start else _SETTLING * length
    schedule = Schedule(time.monotonic() - seconds, length, arguments.rate, arguments.batch, settling)
    make = functools.partial(Learner, network, cases, schedule, buffer=arguments.buffer, workers=arguments.workers)
    others = [
        multiprocessing.get_context("fork").Process(
            target=_learn, args=(make, [number, round(seconds)], schedule, stop), daemon=True
        )
        for number in range(2, arguments.learners + 1)
    ]
    for process in others:
        process.start()
    learner = make([1, round(seconds)])
    while seconds < stop:
        pause = min(stop, seconds + _SECONDS_BETWEEN_CHECKPOINTS)
        errors = []
        while seconds < pause:
            errors.append(learner.step())
            seconds = schedule.seconds()
        _save(checkpoint, network, seconds)
        figures = [
            f"{ndim}D: {learner.replays[ndim].made.total()} examples,"
            f" error {100 * torch.cat([each[ndim] for each in errors]).mean():.2f},"
            f" held out {mean_error(network, held):.2f}"
            for ndim, held in validation.items()
        ]
        print(f"{seconds / 60:.1f} minutes, {learner.steps} steps", *figures, sep="; ", flush=True)
    learner.close()
    for process in others:
        process.join()
    for ndim in validation:
        made = examples(np.random.default_rng(0), sources.Sources(cases, ndim))
        calibration = itertools.islice(made, min(arguments.validation, _CALIBRATION_EXAMPLES))
        export(network.cpu(), ndim, calibration, arguments.output / f"network{ndim}d.onnx")


def _learn(make: Callable[[list[int]], Learner], seed: list[int], schedule: Schedule, stop: float) -> None:
    """Train beside the first learner, for as long as it lives."""
    learner = make(seed)
    while schedule.seconds() < stop and multiprocessing.parent_process().is_alive():
        learner.step()


def _save(checkpoint: Path, network: UNet, seconds: float) -> None:
    """Write the checkpoint, and beside it the weights in half precision."""
    weights = {name: value.cpu().clone() for name, value in network.state_dict().items()}
    draft = checkpoint.with_suffix(".partial")
    torch.save({"weights": weights, "seconds": seconds}, draft)
    draft.replace(checkpoint)
    halved = {name: value.half() if value.is_floating_point() else value for name, value in weights.items()}
    torch.save(halved, checkpoint.with_name("weights.pt"))


if __name__ == "__main__":
    main()
