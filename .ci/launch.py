"""Set up whatever is missing, then open the demo or run the tests. It needs only Python 3.11 or later."""

import argparse
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
QT_LIBRARIES = """
    fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri libglib2.0-0 libglx-mesa0
    libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0
    libxcb-xinerama0 libxkbcommon-x11-0
""".split()  # noqa: SIM905
HEADLESS = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def install_system_packages() -> None:
    """On Debian and its kin, install the libraries that Qt loads, and a virtual screen if there is no real one."""
    if not shutil.which("apt-get"):
        return
    wanted = QT_LIBRARIES + (["xvfb", "xauth"] if HEADLESS else [])
    wanted += [] if importlib.util.find_spec("ensurepip") else ["python3-venv"]
    query = ["dpkg-query", "-W", "-f", "${db:Status-Abbrev} ${Package} ${Provides}\n"]
    lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    installed = {name.strip(",") for line in lines if line.startswith("ii") for name in line.split()}
    if missing := [name for name in wanted if name not in installed]:
        print("Installing system packages:", *missing, flush=True)
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", *missing], check=True)


def install_project(extra: str) -> None:
    """Install the project in `.venv`, unless it is there with today's dependencies and manifest."""
    stamp = ENVIRONMENT / f"installed-{extra}"
    state = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml")))
    if not stamp.exists() or stamp.read_text() != state.hexdigest():
        print(f"Installing into {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "-q", "-e", f".[{extra}]"], cwd=ROOT, check=True)
        stamp.write_text(state.hexdigest())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further arguments go to the demo or to pytest.")
    parser.add_argument("action", choices=["demo", "test"])
    arguments, rest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        parser.error("Python 3.11 or later is needed.")
    if arguments.action == "demo" and HEADLESS:
        parser.error("The demo needs a screen, and DISPLAY is not set.")
    extra, program = {"demo": ("all", "napari-transduction-demo"), "test": ("dev", "pytest")}[arguments.action]
    install_system_packages()
    install_project(extra)
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24"] if HEADLESS else []
    sys.exit(subprocess.run([*screen, PROGRAMS / program, *rest], cwd=ROOT).returncode)
