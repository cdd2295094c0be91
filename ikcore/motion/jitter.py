"""Denoising by band-wise shrinkage: removes frame-to-frame jitter and keeps sharp accents.

A signal is split into frequency bands by Whittaker smoothers of growing width. Each band is scaled, frame by frame, by
the Wiener gain max(0, 1 - noise energy / local energy). An accent stands far above the noise, so it passes whole, and
a signal without noise comes back as it is.
"""

from dataclasses import replace

import numpy as np
import scipy

from ..arrays import TINY, Floats, dot, unit
from ..figure.pose import Pose
from ..optimize.smoothing import smoothed
from .gait import has_lone_first_pose

_ORDER = 3  # of the differences that the smoothers penalise: a parabola passes unchanged
_WIDTHS = (0.8, 1.5, 3.0)  # frames; a smoother halves a wave of 2 pi times this period
_MARGIN = 3.0  # a band is dropped where its energy is under this many times the noise's
_NOISE_ORDER = 6  # differences of this order hold next to nothing of real motion
_FEWEST_FRAMES = 24  # in fewer, quick motion cannot be told from noise


def remove_jitter(clip: Pose) -> Pose:
    """A clip without the jitter of its rotations and locations. The noise is estimated for each bone.

    A channel that stands still keeps its value, and so does a T-pose on the first frame.
    """
    moving = slice(int(has_lone_first_pose(clip)), None)
    turns = unit(clip.rotation[moving])
    turns[1:] *= np.cumprod(np.where(dot(turns[:-1], turns[1:]) < 0, -1, 1), 0)[..., None]
    location, rotation = clip.location.copy(), clip.rotation.copy()
    location[moving] = np.where(np.ptp(location[moving], axis=0) > 0, denoised(location[moving]), location[moving])
    rotation[moving] = np.where(noise_level(turns)[:, None] > 0, unit(denoised(turns)), rotation[moving])
    return replace(clip, location=location, rotation=rotation)


def noise_level(vectors: Floats) -> Floats:
    """The root mean square length (...) of the white noise on vectors (F, ..., k). It is 0 for a short clip."""
    if len(vectors) < _FEWEST_FRAMES:
        return np.zeros(vectors.shape[1:-1])
    differences = np.diff(vectors, _NOISE_ORDER, axis=0)
    gain = (np.diff(np.eye(_NOISE_ORDER + 1), _NOISE_ORDER) ** 2).sum()
    typical = np.median(dot(differences, differences), axis=0) / 0.7  # the median of a chi-square over its mean
    return np.sqrt(typical / gain)


def denoised(vectors: Floats) -> Floats:
    """Vectors (F, ..., k) without their white noise. A first row far from the rest, like a T-pose, is kept."""
    steps = np.abs(np.diff(vectors[:9], axis=0)).sum(tuple(range(1, vectors.ndim)))
    if len(steps) > 1 and steps[0] > 3 * np.median(steps[1:]):
        return np.concatenate([vectors[:1], _shrunk(vectors[1:])])
    return _shrunk(vectors)


def _shrunk(vectors: Floats) -> Floats:
    noise = noise_level(vectors)
    if not noise.any():
        return vectors
    waves = 2 * np.sin(np.linspace(0, np.pi / 2, 256))
    result, finer, finer_response = vectors.copy(), vectors, np.ones_like(waves)
    for width in _WIDTHS:
        coarser, response = smoothed(vectors, width, order=_ORDER), 1 / (1 + (width * waves) ** (2 * _ORDER))
        band, expected = finer - coarser, noise**2 * np.mean((finer_response - response) ** 2)
        energy = scipy.ndimage.gaussian_filter1d(dot(band, band), 1.5 * width, axis=0)
        result -= band * np.minimum(_MARGIN * expected / (energy + TINY), 1)[..., None] ** 2
        finer, finer_response = coarser, response
    return result
