"""Putting the library's messages in the command's terms."""

import re
from dataclasses import fields

from .._files.stored import ReadOptions

_NAMES = [*(each.name for each in fields(ReadOptions)), "background", "finished", "memory", "overwrite"]
_OPTION = re.compile(rf"`({'|'.join(_NAMES)})(?:=([^`]+))?`")
_PHRASES = {
    "SurePrior(labels)": "--prior-labels",
    "with TiledSegmenter or the command line": "with a lower --memory",
}


def with_flags(message: str) -> str:
    """Write each option that a message quotes, such as ``same_extent`` or ``axes=zyx``, as its flag."""
    for phrase, flag in _PHRASES.items():
        message = message.replace(phrase, flag)
    return _OPTION.sub(_flag, message)


def _flag(option: re.Match[str]) -> str:
    flag = f"--{option[1].replace('_', '-')}"
    return flag if option[2] is None else f"{flag} {option[2]}"
