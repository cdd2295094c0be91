"""Writes an animated GIF. Blender can't, and its Python has no imaging library."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scipy

_CLEAR, _END, _MOST_CODES = 256, 257, 4096
_UNCHANGED = 255  # the transparent index
_BITS = 6  # of each channel, in the table from colours to the palette


def write_gif(path: Path, frames: Iterable[np.ndarray], sample: np.ndarray, rate: float) -> None:
    """Writes frames (H, W, 3) of bytes as a loop. The palette is fitted to the colours (..., 3) of `sample`."""
    palette = _palette(sample)
    cells = (np.indices((2**_BITS,) * 3).reshape(3, -1).T + 0.5) * 2 ** (8 - _BITS)
    table, shown = np.asarray(scipy.spatial.KDTree(palette).query(cells)[1], np.uint8), None
    with path.open("wb") as file:
        for frame in frames:
            red, green, blue = np.moveaxis(frame >> 8 - _BITS, -1, 0).astype(np.int32)
            indices = table[(red << _BITS | green) << _BITS | blue]
            if shown is None:
                file.write(b"GIF89a" + struct.pack("<HHBBB", *indices.shape[::-1], 0xF7, 0, 0))
                file.write(palette.tobytes().ljust(768, b"\0") + b"\x21\xff\x0bNETSCAPE2.0\x03\x01\0\0\0")
            changed, shown = indices != (_UNCHANGED if shown is None else shown), indices
            file.write(struct.pack("<3sBHBB", b"\x21\xf9\x04", 0b101, round(100 / rate), _UNCHANGED, 0))
            file.write(_image(np.where(changed, indices, _UNCHANGED).astype(np.uint8)))
        file.write(b";")


def _palette(sample: np.ndarray) -> np.ndarray:
    """Up to 255 colours (n, 3). Each is the one that the others serve worst, and flat areas count for more."""
    colours, counts = np.unique(sample.reshape(-1, 3) @ np.array([1, 1 << 8, 1 << 16]), return_counts=True)
    colours = colours[:, None] >> np.array([0, 8, 16]) & 255
    errors, chosen = np.full(len(colours), 3 * 256**2), list[np.ndarray]()
    while len(chosen) < _UNCHANGED and errors.any():
        chosen.append(colours[(errors * np.sqrt(counts)).argmax()])
        errors = np.minimum(errors, ((colours - chosen[-1]) ** 2).sum(1))
    return np.array(chosen, np.uint8)


def _image(indices: np.ndarray) -> bytes:
    """The block of the rectangle that holds all that has changed."""
    changed = indices != _UNCHANGED
    changed[0, 0] |= not changed.any()
    (top, bottom), (left, right) = (np.flatnonzero(changed.any(axis))[[0, -1]] for axis in (1, 0))
    part = indices[top : bottom + 1, left : right + 1]
    data = _compressed(part.tobytes())
    pieces = (data[start : start + 255] for start in range(0, len(data), 255))
    head = struct.pack("<c4HBB", b",", left, top, *part.shape[::-1], 0, 8)
    return head + b"".join(bytes([len(piece)]) + piece for piece in pieces) + b"\0"


def _compressed(indices: bytes) -> bytes:
    """GIF's LZW, whose codes grow from 9 to 12 bits."""
    table: dict[int, int] = {}
    codes, prefix = [(_CLEAR, 9)], indices[0]
    for index in indices[1:]:
        if longer := table.get(key := prefix << 8 | index):
            prefix = longer
            continue
        last = _END + len(table)
        codes.append((prefix, last.bit_length()))
        table[key], prefix = last + 1, index
        if last + 2 == _MOST_CODES:
            codes.append((_CLEAR, 12))
            table.clear()
    codes += [(prefix, (_END + len(table)).bit_length()), (_END, (_END + len(table) + 1).bit_length())]
    values, widths = np.array(codes).T[..., None]
    bits = (values >> np.arange(12) & 1)[np.arange(12) < widths]
    return np.packbits(bits, bitorder="little").tobytes()
