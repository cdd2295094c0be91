"""Keys a rig's controls so that Blender evaluates its bones to given world matrices."""

from collections.abc import Callable, Collection

import numpy as np

from ...core import Flags, Floats, ikcore
from ...progress import Job, stage
from ..rig.armature import read_skeleton
from ..rig.channels import Channel, ChannelCurve
from ..rig.sampling import Frames
from .transaction import Transaction

MAX_ROUNDS = 8
TOLERANCE = 1e-5  # of the figure's size
IK_NOISE = 1e-3  # likewise: Blender's IK stops short of its target, by an amount that depends on where it starts
LEVER = 0.1  # of the figure's size: a bone's rotation is measured at this distance

rotations, arrays = ikcore.figure.rotations, ikcore.arrays
channels_for = ikcore.walking.walker.channels_for


class PoseKeyer:
    """Keys whole poses into a transaction, any number of times, on the same frames.

    Attributes:
        source: The pose that was sampled, by `sample`.
    """

    def __init__(self, transaction: Transaction, frames: Frames) -> None:
        self._transaction, self._frames, self._channels = transaction, frames, transaction.channels
        self._skeleton = read_skeleton(transaction.channels.rig, joints=False)
        self._keyed: dict[Channel, Flags] = {}

    def sample(self, also: Callable[[int], None] | None = None) -> Job[ikcore.Pose]:
        """The pose that the rig plays. The first call, which must come before any key, also sets `source`."""
        tables, placement = yield from self._transaction.sample(self._frames, also)
        pose = self._channels.pose(tables, placement, self._frames)
        if not self._keyed:
            self._tables, self.source = tables, pose
        return pose

    def measure(self) -> Job[Floats]:
        """The world matrices (F, B, 4, 4) that Blender evaluates."""
        return self._transaction.measure(self._frames, range(len(self._skeleton)))

    def key(self, pose: ikcore.Pose) -> Job[None]:
        """Keys the channels in which a pose differs from the source, and those that have been keyed before."""
        result = ikcore.Result(ikcore.Problem(self._skeleton, [], self.source), pose)
        motions = self._channels.motions(self._tables, result)
        scaled = (pose.scale != self.source.scale).any(0)
        for bone in np.flatnonzero(scaled.any(1)).tolist():
            motions[Channel(bone, "scale")] = ChannelCurve(pose.scale[:, bone], scaled[bone])
        for channel, moved in self._keyed.items():
            values, now = motions.get(channel, (self._tables[:, *channel.cells].astype(float), moved))
            motions[channel] = ChannelCurve(values, now | moved)
        self._keyed = {channel: curve.moved for channel, curve in motions.items()}
        return self._transaction.key(self._frames, self._tables, motions, final=True)

    def match(
        self, pose: ikcore.Pose, wanted: Floats, controls: Collection[int], model: ikcore.Skeleton, noisy: set[int]
    ) -> Job[tuple[ikcore.Pose, Floats]]:
        """Changes and keys `controls` until they are at the world matrices `wanted` (F, B, 4, 4).

        Each round corrects the controls that are off, unless something that they follow in `model` is off too. Those
        that Blender's IK moves are `noisy`: they come last, and a small error in them is left.

        Returns:
            The pose that is keyed, and Blender's world matrices for it.
        """
        skeleton, pose, to_rig = self._skeleton, pose.spread(len(pose)), np.linalg.inv(pose.placement)[:, None]
        tolerances = {bone: (IK_NOISE if bone in noisy else TOLERANCE) * skeleton.size for bone in controls}
        for number in range(MAX_ROUNDS):
            yield from stage(self.key(pose), 0, 0)
            world = yield from stage(self.measure(), 1 - 0.5**number, 1 - 0.5 ** (number + 1))
            shown, target = to_rig @ world, to_rig @ wanted
            off = {
                bone
                for bone in controls
                if gaps(shown[:, bone], target[:, bone], skeleton.size).max() > tolerances[bone]
            }
            off = off - noisy or off  # a limb on IK is judged once its target is in place
            ready = [bone for bone in off if off.isdisjoint(model.needed_for([bone])[:-1])]
            if not ready or number == MAX_ROUNDS - 1:
                break
            for bone in ready:
                parent = int(skeleton.parents[bone])
                posed = {parent: shown[:, parent]} if parent >= 0 else {}
                now, then = (channels_for(skeleton, bone, posed, each[:, bone]) for each in (shown, target))
                pose.location[:, bone] += then[0] - now[0]
                turn = rotations.multiply(rotations.inverse(now[1]), then[1])
                pose.rotation[:, bone] = rotations.multiply(arrays.unit(pose.rotation[:, bone]), turn)
        return pose, world


def gaps(first: Floats, second: Floats, size: float) -> Floats:
    """How far (...) two sets of matrices (..., 4, 4) are apart: at the head, or by their rotation at a short lever."""
    axes = (arrays.unit(arrays.transposed(each[..., :3, :3])) for each in (first, second))
    turned = LEVER * size * arrays.norm(np.subtract(*axes)).max(-1)
    return np.maximum(arrays.norm((first - second)[..., :3, 3]), turned)
