"""Retarget: reads another armature's clips, and keys them on a rig as new actions."""

from .clips import Clip, read_clip
from .job import pair_bones, retarget, retarget_clips

__all__ = ["Clip", "pair_bones", "read_clip", "retarget", "retarget_clips"]
