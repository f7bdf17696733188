"""Calling kernels and funcs."""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeTypeError, QuadrantsSyntaxError
from quadrants._containers.base import unwrapped
from quadrants._define.decorators import Function
from quadrants._frontend.annotations import describe, record_annotations
from quadrants._frontend.arguments import build_result, check_record, flatten_argument
from quadrants._frontend.inference import inferred_annotation
from quadrants._python_backend import declared
from quadrants._python_backend.state import kernel_scope, needs_compiler, state
from quadrants._python_backend.values import snapshot, to_host
from quadrants._session.streams import check_stream
from quadrants._values.annotations import Template

_VALUE_KINDS = ("numbers", "struct", "tuple")


def _body(function: Function) -> Any:
    """The rewritten form of a function, which is kept on it."""
    if "_python_body" not in vars(function):
        vars(function)["_python_body"] = upcalls.rewrite_for_python(function)
    return vars(function)["_python_body"]


def _bind(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """The name, the annotation and the argument of each parameter."""
    if kwargs or len(args) != len(function.parameter_names):
        try:
            bound = function.signature().bind(*args, **kwargs)
        except TypeError as error:
            raise QuadrantsSyntaxError(f"In the call of {function.name}: {error}") from None
        bound.apply_defaults()
        args = list(bound.arguments.values())
    return list(zip(function.parameter_names, function.annotations, args, strict=True))


def _run(function: Function, arguments: list[Any]) -> Any:
    result, annotation = _body(function)(*arguments), function.result_annotation
    if result is None and describe(annotation)[0] in _VALUE_KINDS:
        if function.decorator == "real_func":
            return declared.zeros(annotation)
        kind = "Kernel" if function.decorator == "kernel" else "Function"
        raise QuadrantsSyntaxError(f"{kind} has a return type but does not have a return statement: {function.name}")
    if function.decorator in ("func", "pyfunc") and not function.is_library:
        return snapshot(declared.follow_hint(result, annotation))
    return snapshot(declared.conform(result, annotation, f"the result of {function.name}"))


def call(function: Function, has_receiver: bool, /, *args: Any, **kwargs: Any) -> Any:
    """Call a func from a kernel. With `has_receiver`, the first argument is what it was looked up on: a reference."""
    if state.dry and function.decorator == "real_func":
        return declared.zeros(function.result_annotation)  # it might recurse for ever
    has_receiver |= function.receiver_name == "self" and not function.is_library
    arguments = [
        declared.argument(name, Template if has_receiver and position == 0 else annotation, value)
        for position, (name, annotation, value) in enumerate(_bind(function, args, kwargs))
    ]
    was_in_kernel, tracer = state.in_kernel, sys.gettrace() if state.dry else None
    state.in_kernel = True
    if tracer:
        sys.settrace(None)  # a debugger must not stop in a call that the kernel does not make
    try:
        return _run(function, arguments)
    finally:
        state.in_kernel = was_in_kernel
        if tracer:
            sys.settrace(tracer)


def call_function(function: Function, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> Any:
    """Call a func from plain Python code that a kernel is running."""
    return call(function, False, *arguments, **keywords)


def call_from_host(refuse: Callable[..., Any], function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Run a func from outside any kernel, as if it were one."""
    return _run_from_host(function, args, kwargs)


def _run_from_host(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    with kernel_scope():
        is_kernel = function.decorator == "kernel"
        result = _run(function, [_host_argument(*parameter, is_kernel) for parameter in _bind(function, args, kwargs)])
    return to_host(result)


def _host_argument(name: str, annotation: Any, value: Any, is_kernel: bool = False) -> Any:
    if describe(annotation)[0] == "any" and is_kernel:
        annotation, _ = inferred_annotation(unwrapped(value))
    kind = describe(annotation)[0]
    if kind == "record":
        return _host_record(name, annotation, value)
    if kind in _VALUE_KINDS:
        scalars = flatten_argument(name, annotation, value)
        for scalar, dtype in zip(scalars, _scalar_types(annotation), strict=True):
            if isinstance(scalar, float) and not dtype.is_real:
                raise QuadrantsRuntimeTypeError(
                    f"Argument {name} (type={type(scalar)}) cannot be converted into required type {dtype}"
                )
        value = build_result(annotation, scalars)
    return declared.argument(name, annotation, value)


def _scalar_types(annotation: Any) -> list[Any]:
    kind, _, *details = describe(annotation)
    if kind == "numbers":
        return [details[0]] * math.prod(details[1])
    parts = [member for _, member in details[0]] if kind == "struct" else details[0]
    return [dtype for part in parts for dtype in _scalar_types(part)]


def _host_record(name: str, annotation: type, value: Any) -> Any:
    """A copy of a dataclass, whose members with declared types are converted as arguments are."""
    check_record(name, annotation, value)
    result = copy.copy(value)
    for member, member_type in record_annotations(annotation).items():
        given = getattr(value, member)
        if member_type is not None and given is not None:
            object.__setattr__(result, member, _host_argument(f"{name}.{member}", member_type, given))
    return result


class Launcher:
    """Runs one kernel. There are no versions to keep: each call takes its types from its own arguments."""

    def __init__(self, names: Sequence[str], templates: Sequence[int], shadow: str | None) -> None:
        if shadow is not None:
            needs_compiler("Automatic differentiation")

    def launch(self, kernel: Function, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> Any:
        """Run the kernel, and return its result as host values."""
        if state.in_kernel:
            raise QuadrantsSyntaxError(f"Kernels cannot call other kernels; make {kernel.name} a @qd.func")
        if "qd_stream" in keywords and "qd_stream" not in kernel.parameter_names:
            keywords = dict(keywords)
            check_stream(kernel, keywords.pop("qd_stream"), is_derived=False)
        return _run_from_host(kernel, arguments, keywords)

    def times(self) -> list[tuple[str, float]]:
        """Nothing is compiled."""
        return []

    def recording(self, *options: Any) -> NoReturn:
        """There are no gradients to record for."""
        needs_compiler("Automatic differentiation")

    def emit(self, *arguments: Any) -> NoReturn:
        """There is no IR to show."""
        needs_compiler("Inspecting a kernel")
