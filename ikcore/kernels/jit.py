"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

from .cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel allocates, so reference counting is off. Division follows numpy and raises nothing.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_NO_WRAPPER: dict[str, Any] = {"no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compiles a function that only other kernels call."""
    dispatcher: Any = numba.njit(**_OPTIONS, **_NO_WRAPPER)(function)
    # Left alone, numba compiles a function again for each constant that it is called with.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, keywords: template(tuple(map(numba.types.unliteral, types)), keywords)
    return cast(Function, dispatcher)


def entry_point(function: Function) -> Function:
    """Compiles a function that Python calls, and caches it on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


class _Locator(caching.UserProvidedCacheLocator):
    """Puts the cache in `cache_folder`, whose name stands in for numba's own test of a file's date."""

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> int:
        return 0

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):  # noqa: N801
        _locator_classes = [_Locator]  # noqa: RUF012
