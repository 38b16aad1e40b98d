"""One case or a folder of them. A case that fails is reported, and the rest go on."""

import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .._files import formats
from .._files.drafts import check_replaceable
from .._files.locks import locked
from .._runtime.errors import ConvergenceError, InputError
from .arguments import Command
from .folders import Folders, is_batch
from .guard import Guard
from .learn import run_learn
from .measurements import write_table
from .receipts import Receipt
from .run import run_case
from .wording import with_flags

# Errors whose message is written for users. Any other is a bug.
_EXPLAINED = (InputError, MemoryError, OSError, ImportError, ConvergenceError)


def run_all(command: Command) -> int:
    """Run the command, and give the exit status."""
    if command.learns:
        return int(not _attempt(lambda: run_learn(command), ""))
    if not is_batch(command):
        return int(not _attempt(lambda: _run_one(command), ""))
    folders = Folders(command)
    if problem := _fault(command, found=bool(folders.names)):
        print(f"error: {problem}", file=sys.stderr)
        return 2
    if folders.skipped and not command.quiet:
        print(f"Skipped, as part of no case: {', '.join(map(str, folders.skipped))}", file=sys.stderr)
    guard = Guard(folders.inputs())
    if not _attempt(lambda: _check_table(command, guard), ""):
        return 1
    receipts: list[Receipt] = []
    outputs: list[Path] = []

    def run(name: str) -> None:
        case = replace(command, paths=folders.case(name))
        receipt = Receipt(case)
        receipts.append(receipt)
        outputs.append(case.paths.output)
        with locked(case.paths.output):  # and with it the receipt
            if not receipt.finished():
                with receipt.recording():
                    run_case(case, guard)
            elif not command.quiet:
                print(f"{case.paths.output}: finished by an earlier run", file=sys.stderr)

    failed = [name for name in folders.names if not _attempt(functools.partial(run, name), f"{name}: ")]
    if failed:
        print(f"{len(failed)} of {len(folders.names)} cases failed: {', '.join(failed)}", file=sys.stderr)
        if command.measurements:
            print(
                f"{command.measurements} is written once all succeed. Mend or remove those, and run again.",
                file=sys.stderr,
            )
        return 1
    if not _attempt(lambda: _write_table(command, outputs), ""):
        return 1
    for receipt in receipts:
        receipt.remove()
    return 0


def _run_one(command: Command) -> None:
    guard = Guard(command.paths.inputs())
    _check_table(command, guard)
    run_case(command, guard)
    _write_table(command, [formats.destination(command.paths.output, command.read_options.position)])


def _check_table(command: Command, guard: Guard) -> None:
    if command.measurements:
        guard.check(command.measurements, command.paths.image)
        check_replaceable(command.measurements, overwrite=command.overwrite)


def _write_table(command: Command, outputs: list[Path]) -> None:
    if command.measurements:
        rows = write_table(command.measurements, outputs, overwrite=command.overwrite)
        if not command.quiet:
            print(f"{command.measurements}: {rows} rows", file=sys.stderr)


def _attempt(run: Callable[[], None], prefix: str) -> bool:
    try:
        run()
    except _EXPLAINED as error:
        # Our own refusals are sentences; NumPy's and numba's name no remedy.
        failed_allocation = isinstance(error, MemoryError) and not str(error).endswith(".")
        advice = f"It needs more memory than is free ({error}). Give a lower --memory, to solve it in smaller blocks."
        print(f"error: {prefix}{advice if failed_allocation else with_flags(str(error))}", file=sys.stderr)
        return False
    except Exception:
        traceback.print_exc()
        print(f"error: {prefix}This is a bug in napari-transduction. Please report the lines above.", file=sys.stderr)
        return False
    return True


def _fault(command: Command, *, found: bool) -> str | None:
    paths = command.paths
    for output in paths.outputs():
        if output.is_file() or formats.ending(output):
            return (
                f"IMAGE and SEEDS are folders. If they hold cases, {output} must be one too, and --format chooses the "
                "outputs' format. If they hold the slices of one volume, give --axes zyx, or zyxc for colour."
            )
        if output.resolve() in [path.resolve() for path in paths.inputs()]:
            return f"{output} holds inputs. Write to a folder of its own."
    return (
        None
        if found
        else f"{paths.image} holds no images{'' if paths.model else ' that have seeds'}. {formats.KNOWN_ENDINGS}"
    )
