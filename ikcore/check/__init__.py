"""Check: measures a finished motion for visible faults, knowing nothing of how it was made."""

from .dynamics import Dynamics as Dynamics
from .dynamics import measure_dynamics as measure_dynamics
from .finding import Finding as Finding
from .finding import Kind as Kind
from .judge import KINDS as KINDS
from .judge import check_motion as check_motion
from .subject import Subject as Subject
from .subject import judged_bones as judged_bones
