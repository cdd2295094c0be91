"""Long computations as generators, so that a caller can show progress and cancel without a thread."""

import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar, get_args

T = TypeVar("T")
Share = TypeVar("Share")
P = ParamSpec("P")

Steps: TypeAlias = Generator[float, None, T]
"""Yields the share of its work that is done, from 0 to 1, and returns its result. Closing it cancels it."""


def run(steps: Generator[Share, None, T], progress: Callable[[Share], object] | None = None) -> T:
    """Runs `steps` to the end and returns the result. `progress` is called after each step, and may raise to cancel."""
    with closing(steps):
        while True:
            try:
                share = next(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            if progress:
                progress(share)


def blocking(function: Callable[P, Steps[T]]) -> Callable[P, T]:
    """Makes `name` from the generator function `name_steps`: the same arguments and docstring, run to the end."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(function(*args, **kwargs))

    signature = inspect.signature(function)
    vars(call)["__signature__"] = signature.replace(return_annotation=get_args(signature.return_annotation)[-1])
    call.__name__ = call.__qualname__ = function.__name__.removesuffix("_steps")
    return call


def stage(steps: Steps[T], start: float, end: float) -> Steps[T]:
    """Runs `steps` as the part of a larger computation that lies between the shares `start` and `end`."""
    return _mapped(steps, lambda share: start + (end - start) * share)


def monotonic(steps: Steps[T]) -> Steps[T]:
    """Runs `steps`, which may repeat a part of their work, and yields the highest share so far."""
    reached = 0.0

    def highest(share: float) -> float:
        nonlocal reached
        reached = max(reached, share)
        return reached

    return _mapped(steps, highest)


def single(function: Callable[P, T]) -> Callable[P, Steps[T]]:
    """Makes a generator function that calls `function` as its only step."""

    def call(*args: P.args, **kwargs: P.kwargs) -> Steps[T]:
        yield 0.0
        return function(*args, **kwargs)

    return call


def _mapped(steps: Steps[T], change: Callable[[float], float]) -> Steps[T]:
    with closing(steps):
        while True:
            try:
                share = next(steps)
            except StopIteration as done:
                result: T = done.value
                return result
            yield change(share)
