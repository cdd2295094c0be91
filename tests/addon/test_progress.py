"""Jobs report their progress, pass on results and errors, and stop when closed."""

import threading
import time

import pytest

from tether_ik.progress import compute, run, stage


def test_a_stage_scales_progress_and_passes_the_result_on():
    def job():
        yield 0.0
        yield 0.5
        return "done"

    assert list(stage(job(), 0.5, 1.0)) == [0.5, 0.75]
    assert run(stage(job(), 0.5, 1.0)) == "done"


def test_run_needs_no_thread():
    assert run(compute(lambda progress: threading.current_thread())) is threading.current_thread()


def test_an_error_in_the_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(compute(lambda progress: 1 / 0))


def test_closing_a_computation_stops_its_worker():
    stopped = threading.Event()

    def endless(progress):
        try:
            while True:
                progress(0.25)
                time.sleep(0.001)
        finally:
            stopped.set()

    job = compute(endless)
    while next(job) != 0.25:
        pass
    job.close()
    assert stopped.wait(10)
