"""A rig's stored contacts as plain rows of (bone, head_tail, start, end, place, enabled)."""

from typing import Any

from ..properties.contacts import TetherContact
from ..properties.types import Rig
from ..scene.problem.character import resized


def contact_row(contact: TetherContact) -> tuple[Any, ...]:
    """A contact as `store_contacts` takes it."""
    return contact.bone, contact.head_tail, contact.frame_start, contact.frame_end, contact.place[:], contact.enabled


def store_contacts(rig: Rig, found: list[tuple[Any, ...]], first: float, last: float) -> None:
    """Writes rows of (bone, head_tail, start, end, place, enabled) in place of those that touch the range."""
    kept = [contact_row(old) for old in rig.tether.contacts if old.frame_end < first or old.frame_start > last]
    rows = sorted(kept + found, key=lambda row: row[2])
    for contact, row in zip(resized(rig.tether.contacts, len(rows)), rows, strict=True):
        contact.bone, contact.head_tail, contact.frame_start, contact.frame_end, contact.place, contact.enabled = row
    rig.tether.active_contact_index = 0
