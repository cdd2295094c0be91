"""Draws the active rig's contacts as bars along the bottom of the Timeline and the Dope Sheet."""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import blf
import bpy
import gpu
from bpy.types import Region
from gpu_extras.batch import batch_for_shader

from ..jobs.report import FindingReport
from ..properties.contacts import TetherContact
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig

COLORS = {"L ": (0.25, 0.6, 1.0), "R ": (1.0, 0.45, 0.25)}  # by the label's side
OTHER_COLOR = (0.45, 0.8, 0.4)
LANE, BOTTOM, MARGIN, TEXT = 11, 14, 6, 9  # in pixels at an interface scale of 1
HEADROOM = 20  # taken by the frame numbers


def lanes(rig: Rig) -> dict[str, list[TetherContact]]:
    """The contacts of each point, by its label, in the order in which they are drawn from the top."""
    from ..scene.problem.contacts import contact_label

    found = defaultdict(list)
    for contact in rig.tether.contacts:
        found[contact_label(rig, contact)].append(contact)
    return dict(sorted(found.items()))


def _draw() -> None:
    context = cast(Context, bpy.context)
    rig = active_rig(context)
    if rig is None or not rig.tether.ground.show_in_timeline or not rig.tether.contacts:
        return
    region, scale, rows = context.region, context.preferences.system.ui_scale, lanes(rig)
    height = min(LANE * scale, max(region.height - (BOTTOM + HEADROOM) * scale, 3 * len(rows)) / len(rows))
    gpu.state.blend_set("ALPHA")
    for number, (label, contacts) in enumerate(reversed(rows.items())):
        bottom, color = BOTTOM * scale + number * height, COLORS.get(label[:2], OTHER_COLOR)
        for held, opacity in ((True, 0.75), (False, 0.2)):
            shown = [each for each in contacts if (each.enabled and rig.tether.ground.use_contacts) == held]
            draw_bars(region, shown, bottom, bottom + height - 1, (*color, opacity))
        if height >= TEXT * scale:
            blf.size(0, TEXT * scale)
            blf.color(0, 1, 1, 1, 0.9)
            blf.position(0, MARGIN * scale, bottom + 2 * scale, 0)
            blf.draw(0, label)
            gpu.state.blend_set("ALPHA")  # text turns it off
    gpu.state.blend_set("NONE")


def draw_bars(
    region: Region, spans: Iterable[TetherContact | FindingReport], bottom: float, top: float, color: tuple[float, ...]
) -> None:
    """A bar over the frames of each span, between two heights in pixels."""
    corners = []
    for span in spans:
        ends = span.frame_start - 0.25, span.frame_end + 0.25
        left, right = (region.view2d.view_to_region(frame, 0, clip=False)[0] for frame in ends)
        corners += [(left, bottom), (right, bottom), (right, top), (left, bottom), (right, top), (left, top)]
    if corners:
        shader = gpu.shader.from_builtin("UNIFORM_COLOR")
        shader.uniform_float("color", color)
        batch_for_shader(shader, "TRIS", {"pos": corners}).draw(shader)


DRAW_HANDLERS = [(bpy.types.SpaceDopeSheetEditor, _draw, "POST_PIXEL")]
