"""An option that is added to `Options` and missed in an interface fails here."""

import inspect
from dataclasses import asdict

import pytest

from napari_transduction import Segmenter, Settings, segment
from napari_transduction._api.options import OptionKeywords, Options, SegmentKeywords
from napari_transduction._cli import main

DEFAULTS = asdict(Options())


def test_segment_and_the_settings_have_every_option_with_its_default():
    parameters = inspect.signature(segment).parameters
    assert {name: parameters[name].default for name in DEFAULTS} == DEFAULTS
    assert Settings().options() == DEFAULTS


def test_the_keyword_types_list_every_option():
    assert OptionKeywords.__optional_keys__ == DEFAULTS.keys()
    assert SegmentKeywords.__optional_keys__ == inspect.signature(segment).parameters.keys() - {
        "image",
        "seeds",
        "boxes",
    }


def test_the_command_has_a_flag_for_every_option(capsys):
    with pytest.raises(SystemExit):
        main(["segment", "--help"])
    usage = capsys.readouterr().out
    assert [name for name in DEFAULTS if f"--{name.replace('_', '-')} " not in usage] == []


def test_segment_passes_every_option_on(monkeypatch):
    monkeypatch.setattr(Segmenter, "segment", lambda self, seeds, **options: options)
    given = {name: object() for name in DEFAULTS}
    assert segment([[0, 1]], [[1, 2]], **given).items() >= given.items()
