"""How the kernels are compiled, and turned into bytes and back."""

import pickle
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import compiler, compiler_lock, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}  # all but those that assume finite values: bounds may be infinite
# No kernel allocates, so reference counting is off. Division follows numpy and raises nothing.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
# A call would copy every field of every array in the kernels' tuples, which costs more than most kernels do.
_INLINE: dict[str, Any] = {"no_cpython_wrapper": True, "forceinline": True}

_entry_points: dict[str, Any] = {}


def kernel(function: Function) -> Function:
    """Compiles a function that only other kernels call."""
    dispatcher: Any = numba.njit(**_OPTIONS, **_INLINE)(function)
    # Left alone, numba compiles a function again for each constant that it is called with.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, keywords: template(tuple(map(numba.types.unliteral, types)), keywords)
    return cast(Function, dispatcher)


def entry_point(function: Function) -> Function:
    """Compiles a function that Python calls, for one list of argument types."""
    dispatcher = _entry_points[function.__name__] = numba.njit(**_OPTIONS)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except TypeError:  # to numba, a read-only array is another type
            return dispatcher(*map(_writable, arguments))

    return cast(Function, call)


def _writable(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_writable, value))
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.writeable else value


def dump() -> bytes:
    """The machine code of all the entry points, each of which must have been called."""
    if unused := [name for name, dispatcher in _entry_points.items() if not dispatcher.overloads]:
        raise RuntimeError(f"precompile.py never calls {', '.join(unused)}. Add a solve that does.")
    results = [(name, result) for name, each in _entry_points.items() for result in each.overloads.values()]
    return bytes(serialize.dumps([(name, result._reduce()) for name, result in results]))


def restore(code: bytes) -> None:
    """Loads what `dump` made, and forbids compiling more.

    numba's own cache does much the same. But it first loads the whole compiler, which triples the time, and it
    compiles whatever it does not find.
    """
    with compiler_lock.global_compiler_lock:
        for name, parts in pickle.loads(code):
            dispatcher = _entry_points[name]
            dispatcher.add_overload(compiler.CompileResult._rebuild(dispatcher.targetctx, *parts))
    for dispatcher in _entry_points.values():
        dispatcher.disable_compile()
