"""The kinds of goal, one in each module. `base` has the interface that they implement."""

from .aim import AimGoal
from .any_of import AnyOfGoal
from .balance import BalanceGoal
from .base import Goal
from .flats import AboveGoal, LineGoal, PlaneGoal
from .keep_out import KeepOutGoal
from .matrix import MatrixGoal
from .on_curve import OnCurveGoal
from .orientation import OrientationGoal
from .pole import PoleGoal
from .pose import PoseGoal
from .position import PositionGoal
from .root import RootGoal
from .support import Footprint, SupportGoal
