"""Jobs report their progress, pass on results and errors, and stop when closed."""

import pytest

from tether_ik.progress import run, stage


def test_a_stage_scales_progress_and_passes_the_result_on():
    def job():
        yield 0.0
        yield 0.5
        return "done"

    assert list(stage(job(), 0.5, 1.0)) == [0.5, 0.75]
    assert run(stage(job(), 0.5, 1.0)) == "done"


def test_an_error_in_a_stage_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run(stage((1 / divisor for divisor in (1, 0)), 0, 1))


def test_closing_a_job_closes_the_stage_that_is_running():
    inner = (share for share in (0.25, 0.5))
    job = stage(inner, 0, 1)
    assert next(job) == 0.25
    job.close()
    assert list(inner) == []
