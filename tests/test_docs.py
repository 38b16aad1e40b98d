"""Every Python example in the manual runs."""

import doctest
import re
from pathlib import Path

import pytest

import napari_transduction
from napari_transduction._api import segmenter

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if "```python" in page.read_text("utf8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall(page.read_text("utf8"))
    assert examples
    exec(compile("\n".join(examples), page.name, "exec"), {"__name__": "__main__"})


def test_the_docstring_example_holds():
    failed, attempted = doctest.testmod(segmenter)
    assert attempted
    assert not failed


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: \S+\.(\w+)$", (ROOT / "docs/api.md").read_text("utf8"), re.MULTILINE)
    assert sorted(listed) == dir(napari_transduction)
