"""The command line, as `python -m napari_transduction`."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
