"""Keys the transform of the armature object itself, and remembers what it was."""

import json

import numpy as np

from ...core import Floats, ikcore
from ...properties.types import Rig
from ..rig import rotation_modes
from ..rig.channels import rotation_property
from ..rig.sampling import Frames
from . import splicing
from .actions import Curves
from .keys import Keyframes

rotations = ikcore.figure.rotations


def read_transform(rig: Rig) -> str:
    """The object's location and rotation, as a record for `restore_transform`."""
    return json.dumps({name: getattr(rig, name)[:] for name in ("location", rotation_property(rig.rotation_mode))})


def restore_transform(rig: Rig, record: str) -> None:
    """Sets what a record holds. An empty one holds nothing."""
    for name, values in json.loads(record or "{}").items():
        setattr(rig, name, values)


def key_transform(rig: Rig, curves: Curves, frames: Frames, bases: Floats, whole: bool) -> None:
    """Keys the object's location and rotation, so that its `matrix_basis` is `bases` (F, 4, 4) on those frames.

    Unless the frames are the `whole` motion, it keeps its transform on all others.
    """
    mode, now = rig.rotation_mode, np.array(rig.matrix_basis)
    own = np.array(getattr(rig, rotation_property(mode))[:])
    change = rotations.from_matrix(rotations.rotation_part(bases @ np.linalg.inv(now)))
    turns = rotations.multiply(change, rotation_modes.to_quaternions(own[None], mode))
    tracks = {
        "location": bases[:, :3, 3] - rig.delta_location[:],
        rotation_property(mode): rotation_modes.from_quaternions(turns, mode, own),
    }
    low, high = int(frames[0]) - 1, int(frames[-1]) + 1
    for name, values in tracks.items():
        for index, column in enumerate(values.T):
            keys, old, value = Keyframes.linear(frames, column), curves.playing(name, index), getattr(rig, name)[index]
            if not whole:
                guards = Keyframes.linear([low], [value]), Keyframes.linear([high], [value])
                before, after = splicing.outside(old, low, high) if old else guards
                keys = splicing.spliced(before, keys, after)
            keys.write(curves.new(name, index, "Object Transforms"))
