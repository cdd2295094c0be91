"""What a Solve or a Bake achieved, as plain data that `dataclasses.asdict` turns into JSON."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GoalReport:
    """One goal's worst miss, measured on Blender's evaluated pose.

    Attributes:
        name: The goal's name.
        bone: The bone that it moves.
        pin: Whether it is a pin.
        miss: The largest distance from its target, in scene units.
        miss_angle: The largest angle from its target, in radians.
        frame: The frame with the largest miss.
        met: Whether it holds on every frame.
    """

    name: str
    bone: str
    pin: bool
    miss: float
    miss_angle: float
    frame: int
    met: bool


@dataclass(frozen=True)
class Report:
    """The outcome of a job.

    Attributes:
        frame_start: The first frame solved.
        frame_end: The last frame solved.
        goals: One entry for each enabled goal.
        warnings: Messages for the user.
        seconds: How long the job took.
        slide_before: The furthest that a contact slides from where it landed in the source, in scene units.
        slide_after: The same in the bake, on Blender's evaluated pose.
    """

    frame_start: int
    frame_end: int
    goals: list[GoalReport] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    slide_before: float = 0.0
    slide_after: float = 0.0

    @property
    def missed(self) -> list[GoalReport]:
        """The goals that do not hold on every frame: pins first, then the largest miss first."""
        return sorted((goal for goal in self.goals if not goal.met), key=lambda goal: (not goal.pin, -goal.miss))
