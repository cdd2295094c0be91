"""Makes docs/images/demo.gif, which is the picture that `tether demo` writes."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "images" / "demo.gif"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "tether_ik.cli", "demo", "-o", folder], check=True)
        shutil.copyfile(Path(folder, "demo.gif"), PICTURE)
