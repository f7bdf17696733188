"""Which callables are known to change nothing, and to depend on their arguments alone. Any other may do anything."""

from __future__ import annotations

import builtins
import dis
import functools
import types
from typing import Any

import numpy as np

from quadrants._containers import Field, SNode, Tensor
from quadrants._containers.base import Container
from quadrants._define.decorators import Function
from quadrants._frontend.objects import is_named_tuple, is_ours, module_of
from quadrants._session.runtime import current_cfg, get_runtime
from quadrants._values.matrix import Matrix

# The modules of this package that make up the kernel language. What they read of the options is in the cache's key.
_LANGUAGE = tuple(
    f"quadrants.{name}"
    for name in """
    _containers.base _containers.cells _containers.views _define _frontend _scalars.dtypes _values
    algorithms lang.impl lang.ops math simt types
    _linalg _loops _matrix _operands _ops _random _static _struct algorithms lang.impl lang.ops math simt types
    """.split()  # noqa: SIM905
)
_BUILTINS = frozenset(
    getattr(builtins, name)
    for name in """
    abs all any bool callable dict divmod enumerate float frozenset getattr hasattr int isinstance issubclass len list
    max min pow print range reversed round set slice sorted str sum tuple type zip
    """.split()  # noqa: SIM905
)
_NUMPY_FUNCTIONS = frozenset(
    """
    all allclose amax amin any arange argmax argmin argsort array array_equal asarray clip concatenate cross cumprod
    cumsum det diag dot dtype eye finfo full full_like hstack identity iinfo inv isclose isscalar linspace max mean min
    ndim ndindex norm ones ones_like outer prod ravel reshape round shape size sort stack sum trace transpose vstack
    where zeros zeros_like
    """.split()  # noqa: SIM905
)
_STORES = frozenset(dis.opmap[f"STORE_{target}"] for target in ("ATTR", "DEREF", "GLOBAL", "SUBSCR"))
_IMMUTABLE = (int, float, complex, str, bytes, tuple, range, frozenset, np.generic)
# The methods of mutable objects that neither change them nor read the contents of a field or an ndarray.
_READING_METHODS = frozenset(
    """
    all any as_const astype copy count dot flatten get get_member_field get_scalar_field has_dual has_grad index item
    items keys max mean min parent prod ravel reshape subview sum tolist transpose values _unwrap
    """.split()  # noqa: SIM905
)


def is_fixed(function: Function) -> bool:
    """Whether the build of the package decides all that a func reads from its globals."""
    return function.is_library and not function.function.__closure__


def is_pure(function: Any) -> bool:
    """Whether a callable, given transparent arguments, changes nothing and does the same in every process."""
    if isinstance(function, functools.partial):
        return is_pure(function.func)
    if isinstance(function, types.MethodType):
        return _is_pure_method_of_ours(function)
    owner, module = getattr(function, "__self__", None), module_of(function)
    if isinstance(function, types.BuiltinMethodType) and not isinstance(owner, (types.ModuleType, type(None))):
        is_container = type(owner) in (list, dict, np.ndarray)
        return isinstance(owner, _IMMUTABLE) or (is_container and function.__name__ in _READING_METHODS)
    if isinstance(function, np.ufunc) or (isinstance(function, type) and issubclass(function, np.number | np.bool_)):
        return True
    if module in ("numpy", "numpy.linalg"):
        return getattr(function, "__name__", None) in _NUMPY_FUNCTIONS
    if module == "builtins":
        return function in _BUILTINS
    # The trace follows what is read from the runtime and from the options.
    is_accessor = function is current_cfg or function is get_runtime
    return is_accessor or module in ("math", "itertools") or module.startswith(_LANGUAGE)


def _is_pure_method_of_ours(method: types.MethodType) -> bool:
    owner, name = method.__self__, getattr(method, "__name__", "")
    if isinstance(owner, (Container, Field, Tensor, SNode)):
        # These become operations of the kernel.
        is_emitted = name in ("fill", "append", "length", "deactivate")
        return is_ours(method.__func__) and (is_emitted or name in _READING_METHODS)
    return module_of(method.__func__).startswith(_LANGUAGE) and not (isinstance(owner, Matrix) and name == "fill")


def writes_an_argument(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether a function of NumPy that is otherwise pure is told where to put its result."""
    return "out" in keywords or (isinstance(function, np.ufunc) and len(arguments) > function.nin)


def getter_that_stores(getter: Any) -> Any:
    """The function of a property that assigns to something, so that to read it is more than a read. Else None."""
    function = getter.fget
    is_users = isinstance(function, types.FunctionType) and not is_ours(function)
    return function if is_users and _stores(function.__code__) else None


@functools.lru_cache(maxsize=4096)
def _stores(code: types.CodeType) -> bool:
    return not _STORES.isdisjoint(code.co_code[::2])


def only_builds_a_tuple(function: Any) -> bool:
    """Whether this is the class of a named tuple, with the constructor that Python made for it."""
    if not is_named_tuple(function) or function.__init__ is not object.__init__:
        return False
    return "_make" in vars(next(base for base in function.__mro__ if "__new__" in vars(base)))
