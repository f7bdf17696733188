"""Annotations for the parameters of kernels and funcs, other than plain value types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args, get_origin

from quadrants._scalars.dtypes import scalar_type
from quadrants._values.matrix_type import MatrixType, with_shape


class OrNone:
    """`inner | None`, where `inner` is an instance, so that Python cannot make the union itself."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner


class _MayBeNone:
    def __or__(self, other: Any) -> Any:
        return OrNone(self) if other is None or other is type(None) else NotImplemented

    __ror__ = __or__


class Template(_MayBeNone):
    """A parameter bound at compile time, by reference. Each distinct argument compiles its own version.

    Both the class and an instance serve as the annotation. The arguments only document intent.
    """

    def __init__(self, element_type: Any = object, ndim: int | None = None) -> None:
        self.element_type = element_type
        self.ndim = ndim

    def __class_getitem__(cls, arguments: Any) -> Template:
        return cls(*arguments) if isinstance(arguments, tuple) else cls(arguments)


# `Template` for the package's own funcs: a type checker sees a value that can be anything.
if TYPE_CHECKING:
    AnyTemplate: TypeAlias = Any
else:
    AnyTemplate = Template


class NdarrayType(_MayBeNone):
    """A parameter that takes a Quadrants ndarray, a NumPy array or a torch tensor.

    Write `qd.types.NDArray`, `qd.types.NDArray[qd.f32, 2]` or `qd.types.ndarray(dtype=qd.f32, ndim=2)`. A type checker
    accepts the second as `qd.types.NDArray[qd.f32, Literal[2]]`.

    Args:
        dtype: The type of an element, which may be a vector or matrix type. None accepts any.
        ndim: The number of axes, not counting those of an element. None accepts any.
        element_dim: The number of axes of an element, for a `dtype` that does not say.
        element_shape: The shape of an element, for a `dtype` that does not say.
        field_dim: An old name for `ndim`, which is refused.
        needs_grad: Whether the argument comes with a gradient. None takes it from the argument.
        boundary: "clamp" moves an index that is out of range to the nearest edge; "unsafe" does not.
    """

    def __init__(
        self,
        dtype: Any = None,
        ndim: int | None = None,
        element_dim: int | None = None,
        element_shape: tuple[int, ...] | None = None,
        field_dim: int | None = None,
        needs_grad: bool | None = None,
        boundary: str = "unsafe",
    ) -> None:
        if field_dim is not None:
            raise ValueError("The field_dim argument is deprecated; use ndim")
        if boundary not in ("unsafe", "clamp"):
            raise ValueError(f"Invalid boundary argument {boundary!r}; choose 'unsafe' or 'clamp'")
        if element_dim is not None or element_shape is not None:
            dtype = _with_element_shape(dtype, element_dim, element_shape)
        if dtype is not None and not isinstance(dtype, MatrixType):
            scalar_type(dtype)
        self._declared = dtype
        self.ndim = get_args(ndim)[0] if get_origin(ndim) is Literal else ndim
        self.needs_grad = needs_grad
        self.boundary = boundary

    @property
    def dtype(self) -> Any:
        """None, a `DataType` or a `MatrixType`. One declared as `float` or `int` follows the current `qd.init`."""
        declared = self._declared
        return declared if declared is None or isinstance(declared, MatrixType) else scalar_type(declared)

    def __class_getitem__(cls, arguments: Any) -> NdarrayType:
        return cls(*arguments) if isinstance(arguments, tuple) else cls(arguments)

    def __repr__(self) -> str:
        return f"NdarrayType(dtype={self.dtype}, ndim={self.ndim}, needs_grad={self.needs_grad})"


def _with_element_shape(dtype: Any, rank: int | None, shape: tuple[int, ...] | None) -> Any:
    if isinstance(dtype, MatrixType):
        raise TypeError("element_dim and element_shape cannot be combined with a vector or matrix dtype")
    if rank is not None and (rank < 0 or (shape is not None and len(shape) != rank)):
        raise ValueError(f"element_dim={rank} does not fit element_shape={shape}")
    return with_shape(dtype, (None,) * (rank or 0) if shape is None else tuple(shape))


class RefType:
    """A parameter of a `real_func` that refers to the caller's variable, of type `tp`."""

    def __init__(self, tp: Any) -> None:
        self.tp = tp


def ref(tp: Any) -> RefType:
    """Annotate a parameter of a `real_func` as passed by reference."""
    return RefType(tp)


class Keyed:
    """A base for classes whose instances can share compiled kernels when they are template arguments.

    A kernel may read, at compile time, only what the key determines. Ndarray members are found anew at each launch, and
    so are numbers under `data_oriented(template_primitives=False)`.
    """

    def template_key(self) -> tuple[Any, ...]:
        """Instances of one class with equal keys use the same code."""
        raise NotImplementedError
