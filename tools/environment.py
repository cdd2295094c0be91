"""Makes a virtual environment with the project in it, on the Python and libraries that a Blender release uses.

The Makefile runs this with whichever Python it finds, so it keeps to the standard library of Python 3.8.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Left alone, pip would choose a newer numpy than Blender ships and a newer scipy and numba than the zips bundle.
NUMBA = ["numba==0.62.1", "llvmlite==0.45.1"]
RELEASES = {
    "4.5": ("3.11", ["bpy==4.5.*", "numpy==1.26.4", "scipy==1.15.3", *NUMBA]),
    "5.2": ("3.13", ["bpy==5.2.*", "numpy==2.3.4", "scipy==1.15.2", *NUMBA]),
    "4.2": ("3.11", ["bpy==4.2.*", "numpy==1.24.3", "scipy==1.15.3", *NUMBA]),
}


def find_python(version):
    """The interpreter of a version such as "3.11", from PATH or from pyenv; None if there is none."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [sys.executable, shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]
    probe = f"import ensurepip, sys; sys.exit('%d.%d' % sys.version_info[:2] != '{version}')"
    for candidate in filter(None, candidates):
        if subprocess.run([candidate, "-c", probe], capture_output=True, check=False).returncode == 0:
            return candidate
    return None


def default_release(preferred="4.5"):
    """The preferred Blender release if its Python is installed, or else one whose Python is."""
    return next((name for name in (preferred, *RELEASES) if find_python(RELEASES[name][0])), preferred)


def create(folder, release):
    """Makes the empty environment, or stops with the remedy."""
    version = RELEASES[release][0]
    python = find_python(version)
    if python is None:
        sys.exit(
            f"Blender {release} runs only on Python {version}, and none with the venv module was found. Install it "
            f"(`apt install python{version}-venv`, `pyenv install {version}` or `uv python install {version}`), "
            f"or name yours: make PYTHON=/path/to/python{version}"
        )
    subprocess.run([python, "-m", "venv", folder], check=True)


def install(folder, requirements):
    """Installs with uv for speed, and with pip where uv fails: only pip reads pip's own mirror settings."""
    python = folder / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
    with_uv = [python, "-m", "uv", "pip", "install", "--system-certs", "--python", python, *requirements]
    if subprocess.run(with_uv, cwd=ROOT, check=False).returncode:
        subprocess.run([python, "-m", "pip", "install", *requirements], cwd=ROOT, check=True)


def main():
    """Brings the environment up to date, which takes no time when nothing has changed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("extra", nargs="?", default="blender", help="an extra of pyproject.toml")
    parser.add_argument("--blender", choices=sorted(RELEASES), help="pin the versions of this release")
    parser.add_argument("--prefer", choices=sorted(RELEASES), help="only print this release, or one that can run here")
    args = parser.parse_args()
    if args.prefer:
        print(default_release(args.prefer))
        return
    if args.folder is None:
        parser.error("name the environment's folder")

    folder = args.folder.resolve()
    requirements = ["--editable", f".[{args.extra}]", *(RELEASES[args.blender][1] if args.blender else [])]
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr(requirements).encode()).hexdigest()
    stamp = folder / f"installed-{args.extra}"
    if not stamp.exists() or stamp.read_text() != wanted:
        if not (folder / "bin" / "pip").exists():
            create(folder, args.blender or default_release())
        install(folder, requirements)
        if args.blender:  # a missing system library is explained here, before a test run trips over it
            check = "from tether_ik.cli.host import require_blender; require_blender(); import os; os._exit(0)"
            subprocess.run([folder / "bin" / "python", "-c", check], check=True)
        stamp.write_text(wanted)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the program has already said why
