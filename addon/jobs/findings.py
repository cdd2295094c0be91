"""Keeps Check's findings with the rig, for the panel and for scripts."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache

from ..properties.types import Rig
from .report import FindingReport

MOST_STORED = 200


@dataclass(frozen=True)
class Checked:
    """The frames that were last checked, and what was found there."""

    frame_start: int
    frame_end: int
    findings: list[FindingReport]


def store_findings(rig: Rig, first: int, last: int, findings: list[FindingReport]) -> None:
    """Stores findings about the action that the rig plays."""
    record = asdict(Checked(first, last, findings[:MOST_STORED]))
    rig.tether.baking.check_record = json.dumps({"action": _action_name(rig), **record})


def stored_findings(rig: Rig) -> Checked | None:
    """The last check, while the rig plays the action that it is about."""
    action, checked = _parsed(rig.tether.baking.check_record)
    return checked if action == _action_name(rig) else None


def _action_name(rig: Rig) -> str:
    return rig.animation_data.action.name if rig.animation_data and rig.animation_data.action else ""


@lru_cache(maxsize=8)
def _parsed(record: str) -> tuple[str | None, Checked | None]:
    try:
        fields = json.loads(record)
        findings = [FindingReport(**finding) for finding in fields["findings"]]
        return fields["action"], Checked(fields["frame_start"], fields["frame_end"], findings)
    except (ValueError, TypeError, KeyError):
        return None, None
