"""The command line: `napari-transduction segment IMAGE SEEDS -o OUT`, and `learn`."""

import sys
from collections.abc import Sequence

from .arguments import parse
from .batch import run_all


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status: 0, 1 if any case failed, 2 for bad usage, 130 if interrupted."""
    try:
        return run_all(parse(arguments))
    except KeyboardInterrupt:
        print("Interrupted. Give the same command again to go on.", file=sys.stderr)
        return 130
