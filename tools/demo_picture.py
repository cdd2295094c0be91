"""Makes docs/images/demo.png: the picture that `tether demo` renders, with fewer colours to keep it small."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "images" / "demo.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "tether_ik.cli", "demo", "-o", folder], check=True)
        Image.open(Path(folder, "demo.png")).point(lambda level: level & ~1).save(PICTURE, optimize=True)
