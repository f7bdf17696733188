"""Every call from a lower module to a higher one.

A module imports only those below it. Where it needs one above, it calls a function that is declared here, and the
higher module registers the implementation when the package is imported:

    upcalls.determinant(matrix)                # in `_values/matrix.py`
    upcalls.determinant.register(determinant)  # in `math/_linalg`

To stay unloaded until first use, a module has its package register a function that imports it.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# mypy: disable-error-code="empty-body"


class Upcall(Generic[_Parameters, _Result]):
    """A function that has a signature and no body. Calling it calls what has been registered."""

    def __init__(self, declaration: Callable[_Parameters, _Result]) -> None:
        self.name = declaration.__name__
        self.implementation: Callable[_Parameters, _Result] | None = None

    def register(self, implementation: Callable[_Parameters, _Result]) -> None:
        """Supply the body."""
        self.implementation = implementation

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if self.implementation is None:
            raise RuntimeError(f"The upcall {self.name} was made before the module that implements it was imported")
        return self.implementation(*args, **kwargs)


# Registered by `_define`


@Upcall
def resumable_kernel(function: Callable[..., Any], /) -> Any:
    """A kernel with `checkpoints=True`."""


# Registered by `_values`


@Upcall
def element_type(dtype: Any, shape: tuple[Any, ...], /) -> Any:
    """The vector or matrix type with this shape, for `Vector.field` and its kin."""


# Registered by `_containers`


@Upcall
def runs_long_loops() -> bool:
    """Whether a kernel on the present device gets the result of a loop of 70,000 iterations right."""


@Upcall
def field(*args: Any, **kwargs: Any) -> Any:
    """`qd.field`, for the method of that name on each element type."""


@Upcall
def ndarray(*args: Any, **kwargs: Any) -> Any:
    """`qd.ndarray`, for the method of that name on each element type."""


@Upcall
def tensor(*args: Any, **kwargs: Any) -> Any:
    """`qd.tensor`, for the method of that name on each element type."""


@Upcall
def slice_to_view(array: Any, keys: list[Any], /) -> Any:
    """The `BufferView` that a slice of an ndarray stands for."""


@Upcall
def reduce_array(array: Any, /) -> tuple[Any, ...]:
    """The result of `__reduce__` for a field or an ndarray."""


# Registered by `_frontend`


@Upcall
def load_frontend() -> None:
    """Import all that the native extension looks up in Python."""


@Upcall
def checked_annotation(annotation: Any, name: str, function: str, decorator: str, is_method: bool, /) -> Any:
    """The annotation to use for a parameter or a result. An invalid one is refused."""


@Upcall
def is_template(annotation: Any, /) -> bool:
    """Whether each distinct argument for this annotation gets a version of the kernel."""


@Upcall
def record_annotations(cls: type, /) -> dict[str, Any]:
    """Evaluate the annotations of a dataclass, and keep them on it."""


# Registered by `_coverage`


@Upcall
def with_probes(function: Any, definition: Any, /) -> Any:
    """The syntax tree of a kernel or a func, with statements that record which of its lines run."""


# Registered by `math`


@Upcall
def determinant(matrix: Any, /) -> Any:
    """`Matrix.determinant`."""


@Upcall
def inverse(matrix: Any, /) -> Any:
    """`Matrix.inverse`."""


# Registered by `simt`


@Upcall
def slice_for_tile(array: Any, keys: list[Any], /) -> Any:
    """What a slice of an array with two or three axes means in a kernel."""


@Upcall
def is_tile_type(value: Any, /) -> bool:
    """Whether this is `Tile16x16` or one of its kin."""


# Registered by `_python_backend`


@Upcall
def rewrite_for_python(function: Any, /) -> Any:
    """A kernel, func or helper in rewritten form. Its calls of other funcs come back to the module that asks for it."""


# Registered by `quadrants` itself, as importing the backend imports torch


@Upcall
def load_python_backend() -> ModuleType:
    """Import the Python backend."""
