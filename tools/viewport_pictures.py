"""Makes the pictures of docs/viewport.md: the overlays, and the animation of a drag.

    python tools/viewport_pictures.py BLENDER dist/ZIP_FOR_THIS_PLATFORM

Blender's window plays the scenario, at least 1400 by 950 pixels large, and Pillow then packs its screenshots. With
`--panels FOLDER`, every panel is also saved there unfolded, to check that no label is cut off.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

TOOLS = Path(__file__).resolve().parent
IMAGES = TOOLS.parent / "docs" / "images"
PARTS = ("animation", "stills")
FRAME_MILLISECONDS = 80


def pack_animation(frames, path):
    """One palette for all frames, so that only what moves is stored."""
    pictures = [Image.open(frame).convert("RGB") for frame in frames]
    palette = pictures[len(pictures) // 3].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    first.save(path, save_all=True, append_images=rest, duration=FRAME_MILLISECONDS, loop=0, optimize=True)


def main():
    """Plays the scenario, and puts its pictures in docs/images."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("blender")
    parser.add_argument("archive", type=Path)
    parser.add_argument("--panels", type=Path)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as shots, tempfile.TemporaryDirectory() as profile:
        command = [args.blender, "--factory-startup", "--enable-event-simulate", "--python"]
        command += [TOOLS / "viewport_scenario.py", "--", args.archive.resolve(), shots, args.panels or ""]
        command += [args.only] if args.only else PARTS
        subprocess.run(command, check=True, env=os.environ | {"BLENDER_USER_RESOURCES": profile})
        if frames := sorted(Path(shots).glob("drag/*")):
            pack_animation(frames, IMAGES / "drag.gif")
        for shot in Path(shots).glob("*.png"):
            Image.open(shot).convert("RGB").save(IMAGES / shot.name, optimize=True)


if __name__ == "__main__":
    main()
