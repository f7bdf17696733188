"""The one place that imports the native extension, and that chooses between it and the Python backend.

The rest of the package calls `core`, which has the names of whichever is in use. `_core.pyi` describes them.
"""

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._native import core

__all__ = [
    "Indexed",
    "Launchable",
    "allow_direct_launches",
    "compile_steps",
    "core",
    "replaceable",
    "use_native",
    "use_python",
    "watch_elements",
    "why_unavailable",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What `core` has as a module, whichever back end is in use.
_MODULE_ATTRIBUTES = frozenset(vars(core))

_replacements: dict[Callable[..., Any], Callable[..., Any]] = {}


# What these say where no kernel is being compiled, as on the Python backend.
_OUTSIDE_KERNELS: dict[str, Any] = {
    "compiling": lambda: False,
    "evaluating": lambda: False,
    "note_shape_read": lambda array: None,
    "require_host_scope": lambda: None,
}


def _load_extension() -> Mapping[str, Any]:
    """The names in the extension. Without it, enough for code outside kernels, and an error for the rest."""
    try:
        extension = importlib.import_module("quadrants._core")
    except ImportError as error:
        cause = error
    else:
        return {name: value for name, value in vars(extension).items() if not name.startswith("__")}

    def refuse(name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise QuadrantsRuntimeError(
            f"Compiling kernels takes the native extension, which could not be loaded ({cause}). "
            "Build and install the whole package, or run without compiling: qd.init(qd.python)"
        ) from cause

    return {**_OUTSIDE_KERNELS, "Expr": type("Expr", (), {}), "__getattr__": refuse}


_extension = _load_extension()


class _Launchable:
    """Stands in for the extension's `Callable`."""

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._launch(*args, **kwargs)

    def __get__(self: Any, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._bind(instance)


class _Indexed:
    """Stands in for the extension's `Indexed`."""

    def __getitem__(self: Any, key: Any) -> Any:
        return self._get_any(key)

    def __setitem__(self: Any, key: Any, value: Any) -> None:
        self._set_any(key, value)


# The bases of kernels and of containers, which handle the usual call or index with no Python frame.
if TYPE_CHECKING:
    Launchable = _Launchable
    Indexed = _Indexed
else:
    Launchable, Indexed = _extension.get("Callable", _Launchable), _extension.get("Indexed", _Indexed)
allow_direct_launches: Callable[[bool], None] = _extension.get("allow_direct_launches", lambda allowed: None)
watch_elements: Callable[[bool], None] = _extension.get("watch_elements", lambda is_watched: None)
compile_steps: Callable[[], list[tuple[str, int, float]]] = _extension.get("compile_steps", list)


def _use(names: Mapping[str, Any], replacements: Mapping[Callable[..., Any], Callable[..., Any]]) -> None:
    for name in vars(core).keys() - _MODULE_ATTRIBUTES - names.keys():
        delattr(core, name)
    vars(core).update(names)
    _replacements.clear()
    _replacements.update(replacements)


def use_native() -> None:
    """Compile kernels from now on."""
    _use(_extension, {})


def use_python() -> None:
    """Run kernels as Python from now on."""
    backend = upcalls.load_python_backend()
    _use(_OUTSIDE_KERNELS | {name: getattr(backend, name) for name in backend.__all__}, backend.REPLACEMENTS)


def why_unavailable(api: str, ordinal: int | None) -> str | None:
    """Why no GPU can be opened through an API, whichever back end is in use. None if one can."""
    probe = _extension.get("why_unavailable")
    return probe(api, ordinal) if probe else "the native extension could not be loaded"


def replaceable(function: _Function) -> _Function:
    """Let the Python backend stand in for a function. Its replacement gets the function as a first argument."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        replacement = _replacements.get(call)
        return function(*args, **kwargs) if replacement is None else replacement(function, *args, **kwargs)

    return cast(_Function, call)


use_native()
