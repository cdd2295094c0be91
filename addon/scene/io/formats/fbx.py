"""Binary FBX, patched in place: the curves that change are replaced, and every other element stays as it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import bpy
import numpy as np
from bpy_extras.io_utils import axis_conversion

from ....core import Floats, ikcore
from ....errors import SceneError
from ....properties.types import Context, Rig
from . import fbx_skeleton, fbx_takes
from .curves import MAX_RATE, USUAL_RATES, continuous_quaternions, frame_rate, on_frames, rotations
from .fbx_curve import Curve, Ticks
from .fbx_document import SCENE_ROOT, Document
from .fbx_nodes import ORIGIN, Channels, Node, Placement, read_nodes, rest_matrices
from .fbx_skeleton import Skeleton
from .fbx_stack import TRANSFORM, Stack
from .take import MAX_FRAMES, Motion, Take, empty_file, import_armatures, main_character, require_take_fits

affine = ikcore.arrays.affine

SAME_POSITION = 2e-6  # of the skeleton's size
SAME_ANGLE = 2e-4  # degrees
SAME_TIME = 1e-4  # of a frame
SAMPLED = 0.75  # the share of frames that have a key, if the keys are samples at that rate


@dataclass(frozen=True)
class Clock:
    """A take's frames: their times in ticks, the first one's number, and how many make a second."""

    times: Ticks
    first: int
    rate: float


class FbxCapture:
    """An FBX file as a `Capture`. Each animation stack is a take of every skeleton that it moves."""

    def __init__(self, path: Path) -> None:
        self.document, self._path = Document(path), path
        try:
            self.nodes = read_nodes(self.document)
            self.stacks = [Stack(self.document, number) for number in self.document.of_kind(b"AnimationStack")]
            self._rest = rest_matrices(self.document, self.nodes)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            raise SceneError(f"Its nodes are damaged ({error!r}). Export it again.") from error
        self.skeletons = fbx_skeleton.find_skeletons(self.nodes)
        self._clocks: dict[tuple[int, ...], Clock | None] = {}  # by the index of the skeleton and of the stack
        self._is_read_back = False
        self._shown: tuple[Skeleton, Stack, Clock, list[int]]  # the last with the pose bone of each bone

    def takes(self, context: Context) -> Iterator[Take]:
        """See `Capture`."""
        for key in np.ndindex(len(self.skeletons), len(self.stacks)):
            skeleton, stack = self.skeletons[key[0]], self.stacks[key[1]]
            if key not in self._clocks:
                self._clocks[key] = self._clock(skeleton, stack)
            if clock := self._clocks[key]:
                empty_file()
                rig, names = self._show(context, skeleton, stack, clock)
                self._shown = skeleton, stack, clock, [rig.pose.bones.find(name) for name in names]
                yield Take(stack.name, rig, clock.first, clock.first + len(clock.times) - 1, clock.rate)

    def character(self, context: Context) -> Rig:
        """See `CharacterFile`. The meshes come from Blender's importer, and move over to the armature built here."""
        options = {"filepath": str(self._path), "use_anim": False, "use_image_search": False}
        imported = main_character(import_armatures("io_scene_fbx", "import_scene.fbx", **options))
        skeleton = max(self.skeletons, key=lambda each: sum(bone.name in imported.data.bones for bone in each.bones))
        name, imported.name = imported.name, "Imported"
        still = Stack(self.document, fbx_takes.add_take(self.document, "", 0))
        clock = Clock(np.zeros(1, np.int64), 0, self._frame_rate())
        rig, names = self._show(context, skeleton, still, clock)
        rig.name, self._shown = name, (skeleton, still, clock, [rig.pose.bones.find(name) for name in names])
        context.scene.frame_set(0)
        fbx_skeleton.move_meshes(imported, rig)
        fbx_takes.drop_takes(self.document)
        self.stacks = []
        return rig

    def add_take(self, take: Take) -> None:
        """See `CharacterFile`. The first take gives the file its frame rate."""
        skeleton, _, _, indices = self._shown
        frames = np.arange(take.frame_end - take.frame_start + 1)
        clock = Clock(np.round(frames * (self.document.ticks / take.frame_rate)).astype(np.int64), 0, take.frame_rate)
        if not self.stacks:
            fbx_takes.set_timeline(self.document, take.frame_rate, int(clock.times[-1]))
        self._clocks[self.skeletons.index(skeleton), len(self.stacks)] = clock
        self.stacks.append(Stack(self.document, fbx_takes.add_take(self.document, take.name, int(clock.times[-1]))))
        self._shown = skeleton, self.stacks[-1], clock, indices

    def store(self, before: Motion, after: Motion) -> None:
        """See `Capture`. A key between two frames keeps its time, and gets the correction interpolated."""
        skeleton, stack, clock, indices = self._shown
        changed = after.changed_bones(before)
        edited = {node.number: index for node, index in zip(skeleton.bones, indices, strict=True) if changed[index]}
        if not edited:
            return
        above = self._with_ancestors([self.nodes[number] for number in edited])
        times = _with_keys(clock.times, stack.curves(node.number for node in above))
        placed = self._placements(stack, self._with_ancestors(skeleton.bones), times)
        scale, poses = fbx_skeleton.armature_scale(skeleton, self._rest), {}
        for node in skeleton.bones:
            poses[node.number] = np.linalg.inv(placed[node.parent].joint) @ placed[node.number].joint
            if (index := edited.get(node.number)) is not None:
                correction = np.linalg.inv(before.basis[:, index]) @ after.basis[:, index]
                correction[:, :3, 3] *= scale
                poses[node.number] = poses[node.number] @ _interpolated(correction, clock.times, times)
        self.set_poses(stack, times, poses)

    def set_poses(self, stack: Stack, times: Ticks, poses: dict[int, Floats]) -> None:
        """Keys a stack, which may be empty, so that it plays some bones' poses. Curves that already do are kept.

        Args:
            stack: The take.
            times: (T,), the times of the keys.
            poses: By node id, the bone's rigid frame (T, 4, 4) in its parent's, in the file's units.
        """
        nodes = self._with_ancestors([self.nodes[number] for number in poses])
        size = np.ptp([self._rest[number][:3, 3] for number in poses], axis=0).max()
        moving = [curve for curve in stack.curves(poses) if len(curve.times) > 2 and np.ptp(curve.values)]
        stepped = bool(moving) and all(curve.stepped for curve in moving)
        placed, found = {SCENE_ROOT: ORIGIN}, {}
        for node in nodes:
            parent = placed[node.parent]
            old = new = self._channels(stack, node, times)
            same = (SAME_POSITION * size / np.abs(rotations.even_scale(parent.world[:, :3, :3])).max(), SAME_ANGLE)
            if node.number in poses:
                new = node.posed(parent, old, parent.joint @ poses[node.number])
            placed[node.number], found[node.number] = node.place(parent, node.local(new), new.scaling), (old, new, same)
        holds_change: set[int] = set()
        for node in reversed(nodes):
            old, new, same = found[node.number]
            axes = [np.abs(new[part] - old[part]).max(axis=0) > same[part] for part in (0, 1)]
            if not (np.any(axes) or node.number in holds_change):
                continue
            holds_change.add(node.parent)
            for part, name in enumerate(TRANSFORM[:2]):
                # A planted foot must stay planted in every reader, so curves above it that they play differently
                # are keyed on each frame too.
                basic = stack.basic_values(node.number, name, node.defaults[part][0], times)
                unclear = np.abs(basic - old[part]).max(axis=0) > same[part]
                if (keyed := axes[part] | (unclear & (not stepped))).any():
                    stack.set_values(node.number, name, times, new[part], np.flatnonzero(keyed).tolist(), stepped)

    def write(self, path: Path) -> None:
        """See `Capture`."""
        self.document.write(path)

    def read_back(self, path: Path) -> Self:
        """See `Capture`. The nodes' matrices then come from Blender's importer, not from the code that wrote them."""
        written = type(self)(path)
        written._clocks, written._is_read_back = self._clocks, True
        return written

    def _with_ancestors(self, nodes: list[Node]) -> list[Node]:
        wanted = {node.number for node in nodes}
        for number, node in reversed(self.nodes.items()):
            if number in wanted:
                wanted.add(node.parent)
        return [node for number, node in self.nodes.items() if number in wanted]

    def _channels(self, stack: Stack, node: Node, times: Ticks) -> Channels:
        pairs = zip(TRANSFORM, node.defaults, strict=True)
        return Channels(*(stack.values(node.number, name, default[0], times, node.order) for name, default in pairs))

    def _placements(self, stack: Stack, nodes: list[Node], times: Ticks) -> dict[int, Placement]:
        placed = {SCENE_ROOT: ORIGIN}
        for node in nodes:
            channels = self._channels(stack, node, times)
            local = node.local_by_importer(channels) if self._is_read_back else node.local(channels)
            placed[node.number] = node.place(placed[node.parent], local, channels.scaling)
        return placed

    def _clock(self, skeleton: Skeleton, stack: Stack) -> Clock | None:
        """The frames from the skeleton's first key to its last, at the file's rate or that of its samples."""
        if not (curves := stack.curves([skeleton.base, *(node.number for node in skeleton.bones)])):
            return None
        ticks, keys = self.document.ticks, np.unique(np.concatenate([curve.times for curve in curves]))
        if any(curve.extrapolates and np.ptp(curve.times) < np.ptp(keys) for curve in curves):
            raise SceneError(f'The take "{stack.name}" has curves that cycle beyond their keys. Bake them first.')
        seconds, rate = (keys - keys[0]) / ticks, self._frame_rate()
        if not on_frames(seconds, rate):
            own = frame_rate(seconds)
            rate = own if on_frames(seconds, own) and len(keys) > SAMPLED * seconds[-1] * own else rate
        count, first = max(round(seconds[-1] * rate) + 1, min(len(keys), 2)), round(keys[0] / ticks * rate)
        require_take_fits(stack.name, count, len(self.nodes))
        times = keys[0] + np.round(np.arange(count) * (ticks / rate)).astype(np.int64)
        on_frame = on_frames(seconds, rate) | (np.abs(seconds * rate - np.round(seconds * rate)) < SAME_TIME)
        times[np.round(seconds[on_frame] * rate).astype(int)] = keys[on_frame]
        times[[0, -1]] = keys[[0, -1]]
        return Clock(times, first if abs(first) + count <= MAX_FRAMES else 0, rate)  # a timecode may be too late

    def _frame_rate(self) -> float:
        from io_scene_fbx.fbx_utils import FBX_FRAMERATES

        settings = self.document.settings()
        named = {mode: rate for rate, mode in FBX_FRAMERATES if rate > 0}
        rate = named.get(settings.get(b"TimeMode"), settings.get(b"CustomFrameRate", 0))
        return rate if 1 <= rate <= MAX_RATE else USUAL_RATES[0]

    def _to_scene(self) -> Floats:
        """The matrix from the file's axes and unit to metres with Z up."""
        from io_scene_fbx.fbx_utils import RIGHT_HAND_AXES

        settings = self.document.settings()
        names = (b"UpAxis", b"FrontAxis", b"CoordAxis")
        axes = tuple((settings.get(name), settings.get(name + b"Sign", 1)) for name in names)
        up, forward = {value: key for key, value in RIGHT_HAND_AXES.items()}.get(axes, ("Z", "Y"))
        metres = settings.get(b"UnitScaleFactor", 1) / 100
        return affine(metres * np.array(axis_conversion(from_forward=forward, from_up=up)))  # type: ignore[func-returns-value]

    def _show(self, context: Context, skeleton: Skeleton, stack: Stack, clock: Clock) -> tuple[Rig, list[str]]:
        """Builds the take in the scene. Nodes that are not bones become empties, which goals can follow."""
        render = context.scene.render
        render.fps = round(clock.rate)
        render.fps_base = render.fps / clock.rate
        in_skeletons = {node.number for each in self.skeletons for node in each.bones} | {skeleton.base}
        props = [node for node in self.nodes.values() if node.number not in in_skeletons and not self._is_read_back]
        placed = self._placements(stack, self._with_ancestors(skeleton.bones + props), clock.times)
        rig, names = fbx_skeleton.build_armature(context, skeleton, self._rest)
        scale = fbx_skeleton.armature_scale(skeleton, self._rest)
        bases = {}
        for node, name in zip(skeleton.bones, names, strict=True):
            local = np.linalg.inv(placed[node.parent].joint) @ placed[node.number].joint
            local[:, :3, 3] /= scale
            bone = rig.data.bones[name]
            parent = np.array(bone.parent.matrix_local if bone.parent else np.eye(4))
            bases[name] = np.linalg.inv(np.array(bone.matrix_local)) @ parent @ local
        to_scene = self._to_scene()
        placement = to_scene @ placed[skeleton.base].joint @ np.diag([scale, scale, scale, 1])
        fbx_skeleton.key_transforms(rig, clock.first, np.broadcast_to(placement, (len(clock.times), 4, 4)), bases)
        for node in props:
            empty = bpy.data.objects.new(node.name, None)
            context.scene.collection.objects.link(empty)
            fbx_skeleton.key_transforms(empty, clock.first, to_scene @ placed[node.number].joint, {})
        return rig, names


def _with_keys(frames: Ticks, curves: list[Curve]) -> Ticks:
    """The times of the frames, and of the curves' keys that lie between them."""
    keys = np.concatenate([frames, *(curve.times for curve in curves)])
    position = np.interp(keys, frames, np.arange(len(frames)))
    return np.union1d(frames, keys[np.abs(position - np.round(position)) >= SAME_TIME])


def _interpolated(matrices: Floats, known: Ticks, times: Ticks) -> Floats:
    """Rigid matrices at other times, by linear interpolation of their quaternions and translations."""
    table = np.hstack([continuous_quaternions(matrices), matrices[:, :3, 3]])
    values = np.column_stack([np.interp(times, known, column) for column in table.T])
    return affine(rotations.to_matrix(ikcore.arrays.unit(values[:, :4])), values[:, 4:])
