"""What a solve counts as it goes, for its `Result`."""

from dataclasses import dataclass


@dataclass
class SolveLog:
    """Shared by all the models of one solve.

    Attributes:
        iterations: Steps taken, summed over the frames.
        qp_failures: Quadratic programmes that had no solution.
        out_of_iterations, out_of_time: Whether a loop stopped at its iteration limit, or at the deadline.
    """

    iterations: int = 0
    qp_failures: int = 0
    out_of_iterations: bool = False
    out_of_time: bool = False

    def qp_failed(self) -> None:
        """Counts a failed quadratic programme."""
        self.qp_failures += 1

    @property
    def stop_reason(self) -> str:
        """The most serious reason for which a frame was left missed."""
        reasons = {
            "time limit": self.out_of_time,
            "QP failure": self.qp_failures,
            "iteration limit": self.out_of_iterations,
        }
        return next((reason for reason, holds in reasons.items() if holds), "converged")
