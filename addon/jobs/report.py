"""What a job achieved, as plain data that `dataclasses.asdict` turns into JSON."""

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
        met: Whether it holds on every frame on which it is active.
        active: Whether it has any influence and weight on some frame. If not, it was not measured.
    """

    name: str
    bone: str
    pin: bool
    miss: float
    miss_angle: float
    frame: int
    met: bool
    active: bool = True


@dataclass(frozen=True)
class FindingReport:
    """A visible fault that Check found.

    Attributes:
        kind: One of the names of `ikcore.check.KINDS`, such as "SKATE".
        bone: Where it shows.
        frame: The frame on which it is worst.
        frame_start, frame_end: The frames that it spans.
        amount: Its size: radians for a limit, body weights for what is impossible, else scene units.
        change: "NEW", "WORSE" or "REMAINS", against the job's source. Empty if there is no source to compare with.
        label: Its kind and real size, in a few words.
        message: All of that as a sentence.
    """

    kind: str
    bone: str
    frame: int
    frame_start: int
    frame_end: int
    amount: float
    change: str
    label: str
    message: str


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
        findings: What Check finds wrong with the result: what is new or worse first, then in order of time.
        findings_before: What it finds wrong with the source.
        action: The name of the action that a retarget made.
    """

    frame_start: int
    frame_end: int
    goals: list[GoalReport] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    slide_before: float = 0.0
    slide_after: float = 0.0
    findings: list[FindingReport] = field(default_factory=list)
    findings_before: list[FindingReport] = field(default_factory=list)
    action: str = ""

    @property
    def missed(self) -> list[GoalReport]:
        """The goals that do not hold on every frame: pins first, then the largest miss first."""
        return sorted((goal for goal in self.goals if not goal.met), key=lambda goal: (not goal.pin, -goal.miss))
