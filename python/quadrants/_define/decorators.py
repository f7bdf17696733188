"""`kernel`, `func` and their kin."""

from __future__ import annotations
import __future__

import ast
import builtins
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from quadrants._base import upcalls
from quadrants._base.enums import AutodiffMode
from quadrants._base.errors import QuadrantsCompilationError, QuadrantsSyntaxError
from quadrants._base.lazy import cached_property
from quadrants._define import pickling
from quadrants._define.inspection import Inspection
from quadrants._define.scopes import Scope, closure_of, evaluate_annotation
from quadrants._define.source import source_of
from quadrants._define.wrappers import WrappedKernelMethod, decorate_inside
from quadrants._native import Launchable, core, replaceable
from quadrants._session.runtime import get_runtime

_Class = TypeVar("_Class", bound=type)
_runtime = get_runtime()


def _hide_own_frame(error: BaseException) -> None:
    """Take the frame that caught an exception out of its traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


class Function:
    """A Python function that is written in the kernel language."""

    __qualname__: str
    requires_top_level = False

    def __init__(self, function: Callable[..., Any], decorator: str) -> None:
        if advice := getattr(function, "order_of_decorators", None):
            raise QuadrantsSyntaxError(advice)
        plain = inspect.unwrap(function)
        if not isinstance(plain, FunctionType):
            raise QuadrantsSyntaxError(f"@qd.{decorator} applies to a function, not to {type(function).__name__}")
        functools.update_wrapper(self, plain)  # type: ignore[arg-type]
        self.function = plain
        self.decorator = decorator
        self.name = plain.__name__
        self.source = source_of(plain)
        self.file = self.source.name
        self.is_library = (plain.__module__ or "").startswith("quadrants.")
        self._read_signature()

    def _read_signature(self) -> None:
        plain, code = self.function, self.function.__code__
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise QuadrantsSyntaxError(f"{self.name}: kernels and funcs take no *args or **kwargs; name each one")
        positional = code.co_varnames[: code.co_argcount]
        self.parameter_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.defaults = dict(zip(positional[::-1], (plain.__defaults__ or ())[::-1], strict=False))
        self.defaults.update(plain.__kwdefaults__ or {})
        # In a class, the first parameter is the instance, unless it is annotated as something else.
        first = next(iter(positional), "")
        is_in_class = plain.__qualname__.split(".")[-2:-1] not in ([], ["<locals>"])
        is_method = is_in_class and plain.__annotations__.get(first, Any) in (Any, "Any")
        self.receiver_name = first if is_method else None
        scope = Scope(code)
        self.annotations = [self._annotation(name, scope) for name in self.parameter_names]
        self.result_annotation = self._annotation("return", scope)
        self.annotation_names = self._names_in_local_annotations(scope)

    def _names_in_local_annotations(self, scope: Scope) -> dict[str, Any]:
        """What the postponed annotations of variables name in the functions around this one."""
        is_postponed = self.function.__code__.co_flags & __future__.annotations.compiler_flag
        if not is_postponed or not scope.of_body or not self.source.lines or self.is_library:
            return {}
        return self.source.local_annotation_values(self.function, scope.of_body)

    def _annotation(self, name: str, scope: Scope) -> Any:
        """The annotation of a parameter, evaluated if it is a string, and checked."""
        annotation = self.function.__annotations__.get(name)
        try:
            annotation = evaluate_annotation(annotation, self.function.__globals__, scope.of_signature)
        except Exception as error:
            raise QuadrantsSyntaxError(f"Invalid type annotation of {name!r} in {self.name}: {error}") from None
        if self.is_library and self.decorator != "kernel":
            return annotation
        return upcalls.checked_annotation(annotation, name, self.name, self.decorator, name == self.receiver_name)

    @property
    def declares_result(self) -> bool:
        """Whether it has a `->`, be that only `None`."""
        return "return" in self.function.__annotations__

    def signature(self) -> inspect.Signature:
        """How arguments are bound to `parameter_names`."""
        return inspect.signature(self.function)

    def syntax(self, is_compiled: bool = True) -> tuple[ast.FunctionDef, str]:
        """What the compiler or the Python backend is to run, and the name of the class that it is in."""
        return self.source.find(self.function)

    @property
    def definition(self) -> core.Definition:
        """The syntax tree."""
        is_covered = _runtime.config.kernel_coverage and not self.is_library
        if is_covered not in self._definitions:
            node, class_name = self.syntax()
            node = upcalls.with_probes(self, node) if is_covered else node
            self._definitions.setdefault(is_covered, core.Definition(node, self.parameter_names, class_name))
        return self._definitions[is_covered]

    @cached_property
    def _definitions(self) -> dict[bool, core.Definition]:
        return {}

    def cells(self) -> dict[str, Any]:
        """The cell of each variable in the closure."""
        return dict(zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True))

    def namespaces(self) -> list[dict[str, Any]]:
        """Where the function finds the names that it does not define, in order."""
        return [self.annotation_names | closure_of(self.function), self.function.__globals__, vars(builtins)]

    def look_up(self, name: str) -> Any:
        """What a name that the function does not define stands for now."""
        return next(namespace[name] for namespace in self.namespaces() if name in namespace)

    def __repr__(self) -> str:
        return f"<qd.{self.decorator} {self.__qualname__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduce(self)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        if "function" not in vars(self):  # one that was found by its name is complete
            vars(self).update(state[0])
            for name, value in state[1].items():
                self.function.__globals__.setdefault(name, value)


class Func(Function):
    """A function that kernels can call."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if core.compiling():
            return core.call_function(self, args, kwargs)
        if self.decorator != "pyfunc":
            return call_outside_kernel(self, args, kwargs)
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


@replaceable
def call_outside_kernel(function: Func, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Refuse to call a func from Python."""
    raise QuadrantsSyntaxError(
        f"The func {function.name} cannot be called from Python-scope: call it from a kernel, or make it a @qd.pyfunc"
    )


class _Launchers(dict[Any, Any]):
    """A kernel's launcher on each back end, by its class. A kernel can be declared before the back end is chosen."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __missing__(self, kind: Any) -> Any:
        return self.setdefault(kind, kind(*self._arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Launchers, self._arguments  # compiled code stays behind


class _Recordings(dict[Any, Any]):
    """A kernel's launcher for each way to record it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recordings, ()


class Kernel(Function, Launchable):
    """A function that is compiled when it is called, once for each kind of arguments."""

    grad: Gradient
    """The gradient kernel, which takes the same arguments."""

    def __init__(self, function: Callable[..., Any], graph: bool = False) -> None:
        super().__init__(function, "kernel")
        self.graph = bool(graph)
        templates = [
            position for position, annotation in enumerate(self.annotations) if upcalls.is_template(annotation)
        ]
        self._derived = {mode: _Launchers(self.parameter_names, templates, mode.value) for mode in AutodiffMode}
        self._launchers = self._derived[AutodiffMode.NONE]
        self._recordings = _Recordings()
        self._add_gradient()

    def _add_gradient(self) -> None:
        """`grad` is in the instance's dict, from where `functools.wraps` copies it to a wrapper.

        It holds a copy of this kernel. A cycle would keep the fields in the closure alive until a garbage collection.
        """
        shallow_copy = Kernel.__new__(Kernel)
        vars(shallow_copy).update(vars(self))
        self.grad = Gradient(shallow_copy)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        super().__setstate__(state)
        vars(self).setdefault("_recordings", _Recordings())
        self._add_gradient()

    def launcher(self, mode: AutodiffMode = AutodiffMode.NONE) -> core.Launcher:
        """What runs this kernel, or one that is derived from it."""
        launcher: core.Launcher = self._derived[mode][core.Launcher]
        return launcher

    def recording(self, *options: Any) -> core.Launcher:
        """What records launches of this kernel. The options are those of `Launcher.recording`."""
        if options not in self._recordings:
            self._recordings[options] = self.launcher().recording(*options)
        launcher: core.Launcher = self._recordings[options]
        return launcher

    def _launch(self, /, *args: Any, **kwargs: Any) -> Any:
        """A call that the runtime must see first. Any other goes straight to the launcher."""
        _runtime.materialize()
        try:
            if _runtime.recorder is not None:
                return _runtime.recorder.launch(self, args, kwargs)
            return self._launchers[core.Launcher].launch(self, args, kwargs)
        except QuadrantsCompilationError as error:
            _hide_own_frame(error)
            raise

    def _bind(self, instance: object) -> BoundKernel:
        return BoundKernel(self, instance)

    def compile_times(self) -> dict[str, float]:
        """The seconds that each step took when a version of this kernel was last compiled, or found in the cache."""
        return dict(self.launcher().times())

    def inspect(self, /, *args: Any, **kwargs: Any) -> Inspection:
        """What this kernel compiles to for these arguments. It is not run."""
        return self._inspect(AutodiffMode.NONE, args, kwargs)

    def _inspect(self, mode: AutodiffMode, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Inspection:
        _runtime.materialize()
        return Inspection(self.launcher(mode), (self, args, kwargs))


class Gradient:
    """A kernel that adds to the `grad` of what another reads, from the `grad` of what that one writes."""

    def __init__(self, kernel: Kernel, *receiver: object) -> None:
        self._kernel, self._receiver = kernel, receiver

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        _runtime.materialize()
        self._kernel.launcher(AutodiffMode.REVERSE).launch(self._kernel, (*self._receiver, *args), kwargs)

    def inspect(self, /, *args: Any, **kwargs: Any) -> Inspection:
        """What the gradient kernel compiles to for these arguments. It is not run."""
        return self._kernel._inspect(AutodiffMode.REVERSE, (*self._receiver, *args), kwargs)


class BoundKernel:
    """A kernel that is a method, with its object."""

    __slots__ = ("__func__", "__self__")

    def __init__(self, kernel: Kernel, instance: object) -> None:
        self.__func__ = kernel
        self.__self__ = instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def inspect(self, /, *args: Any, **kwargs: Any) -> Inspection:
        """What this kernel compiles to for these arguments. It is not run."""
        return self.__func__.inspect(self.__self__, *args, **kwargs)

    @property
    def grad(self) -> Gradient:
        """The gradient kernel, with the same object."""
        return Gradient(self.__func__, self.__self__)

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundKernel, (self.__func__, self.__self__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    fastcache: bool = False,
    pure: bool = False,
    graph: bool = False,
    checkpoints: bool = False,
) -> Any:
    """Compile a function when it is called from Python. Each `for` at its top level runs in parallel.

    A parameter or a result without an annotation takes the type of its value. Every kernel is cached, so `fastcache`
    and `pure` have no effect. `graph` allows the constructs of `qd.graph`, and has a GPU record the tasks of launches
    that come again. `checkpoints` also allows `qd.checkpoint`, and makes each call give a `qd.GraphStatus`.
    """
    if checkpoints and not graph:
        raise QuadrantsSyntaxError("@qd.kernel(checkpoints=True) requires graph=True")
    make = upcalls.resumable_kernel if checkpoints else functools.partial(Kernel, graph=graph)

    def decorate(function: Callable[..., Any]) -> Any:
        return decorate_inside(function, make, "kernel")

    return decorate(function) if function else decorate


def _make_func(function: Callable[..., Any], decorator: str, requires_top_level: bool = False) -> Any:
    def decorate(inner: Callable[..., Any]) -> Func:
        decorated = Func(inner, decorator)
        decorated.requires_top_level = requires_top_level
        return decorated

    return decorate_inside(function, decorate, decorator)


@overload
def func(function: Callable[..., Any], *, requires_top_level: bool = False) -> Any: ...
@overload
def func(*, requires_top_level: bool = False) -> Callable[[Callable[..., Any]], Func]: ...
def func(function: Callable[..., Any] | None = None, *, requires_top_level: bool = False) -> Any:
    """Make a function that kernels inline. Arguments are copied, unless they are annotated with `qd.template()`.

    With `requires_top_level`, a call inside a run-time loop or branch is refused.
    """
    decorate = functools.partial(_make_func, decorator="func", requires_top_level=requires_top_level)
    return decorate(function) if function else decorate


def pyfunc(function: Callable[..., Any]) -> Any:
    """Make a func that Python can call too."""
    return _make_func(function, "pyfunc")


def real_func(function: Callable[..., Any]) -> Any:
    """Make a func that can recurse at run time. Its loops are serial.

    Every parameter needs an annotation, and so does a result.
    """
    return _make_func(function, "real_func")


def data_oriented(cls: _Class | None = None, *, stable_members: bool = False, template_primitives: bool = True) -> Any:
    """Mark a class whose methods are kernels and funcs.

    Numbers that a kernel reads from an instance are compiled in. With `template_primitives=False` they are read again
    at each launch. `stable_members` has no effect.
    """

    def mark(cls: _Class) -> _Class:
        cls._data_oriented = True  # type: ignore[attr-defined]
        cls._template_primitives = template_primitives  # type: ignore[attr-defined]
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and isinstance(vars(member).get("grad"), Gradient):
                setattr(cls, name, WrappedKernelMethod(member))
        return cls

    return mark(cls) if cls else mark
