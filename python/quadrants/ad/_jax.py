"""A kernel as an operation of JAX. This module imports JAX.

One primitive runs a stage. A second is the derivative of a stage, which is linear, so JAX can transpose it.
If JAX and kernels both run on the CPU, or both on CUDA with `gpu_xla_stream`, XLA launches the kernel itself, through
its foreign function interface. Otherwise it calls back into Python.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import sharing
from quadrants._containers.shadows import Operand
from quadrants._native import core
from quadrants._session.runtime import current_cfg, get_runtime
from quadrants._values.matrix import Matrix
from quadrants._values.struct import Struct
from quadrants.ad import _operator
from quadrants.ad._operator import Layout, Operator, Stage

_TARGET = "quadrants_launch"
jax.ffi.register_ffi_target(_TARGET, core.xla_handler(), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, core.xla_handler(), platform="CUDA")

_stage_p, _tangent_p = Primitive("quadrants_stage"), Primitive("quadrants_tangent")


def _record(layout: Layout, stage: Stage, arrays: Sequence[Any]) -> tuple[core.Launch, list[Operand]]:
    """JAX may run a stage any number of times, so it must be a function of its operands."""
    for part, array in zip(layout.parts(stage)[0], arrays, strict=True):
        array.flags.writeable = part.is_written or part.number > 0
    launch, operands = layout.record(stage, arrays, has_own_gradients=False)
    name = layout.operator.kernel.name
    if launch.seed is not None:
        raise QuadrantsRuntimeError(
            f"{name} draws random numbers. Draw them with jax.random, and pass them as an array"
        )
    for array, label, _, written, *_ in launch.survey()[0]:
        if written and not isinstance(array, Operand):
            label = layout.operator.name_of(array) or label
            raise QuadrantsRuntimeError(f"{name} writes to {label}. Under JAX a kernel may write only to its outputs")
    return launch, operands


def _shapes(layout: Layout, stage: Stage, operands: Sequence[Any]) -> list[Any]:
    """The shape and the type of each part of a stage."""
    parts = layout.parts(stage)[0]
    leaves = {part.slot: operands[part.operand] for part in parts if part.number == 0 and part.operand is not None}
    return [jax.ShapeDtypeStruct(leaves[part.slot].shape, leaves[part.slot].dtype) for part in parts]


def _through_python(*operands: Any, layout: Layout, stage: Stage) -> Any:
    (parts, results), shapes = layout.parts(stage), _shapes(layout, stage, operands)

    def run(*values: Any) -> list[Any]:
        arrays = [
            np.zeros(like.shape, like.dtype) if part.operand is None else np.array(values[part.operand], order="C")
            for part, like in zip(parts, shapes, strict=True)
        ]
        _operator.execute(_record(layout, stage, arrays)[0], stage)
        return [arrays[at] for at in results]

    return jax.pure_callback(run, [shapes[at] for at in results], *operands)


def _can_launch_on(platform: str) -> bool:
    if sharing.device() == sharing.HOST:
        return platform == "cpu"
    return platform == current_cfg().arch.name and current_cfg().gpu_xla_stream


def _lower(platform: str, context: Any, *operands: Any, layout: Layout, stage: Stage) -> Any:
    """JAX does not say which of the platform's devices this is for, so the handler checks that at each call."""
    (parts, results), shapes = layout.parts(stage), _shapes(layout, stage, context.avals_in)
    if not _can_launch_on(platform):
        return mlir.lower_fun(_through_python)(context, *operands, layout=layout, stage=stage)
    launch, stand_ins = _record(layout, stage, [np.empty(like.shape, like.dtype) for like in shapes])
    written = [at for at, part in enumerate(parts) if part.is_written]
    placements = [(part.operand, written.index(at) if part.is_written else None) for at, part in enumerate(parts)]
    number = launch.register_with_xla(list(zip(stand_ins, placements, strict=True)))

    def call(*values: Any) -> list[Any]:
        found = jax.ffi.ffi_call(_TARGET, [shapes[at] for at in written])(*values, number=np.uint64(number))
        return [found[written.index(at)] for at in results]

    return mlir.lower_fun(call)(context, *operands)


def _split(layout: Layout, operands: Sequence[Any]) -> tuple[Sequence[Any], _operator.Run]:
    """The real operands, and what runs other stages with the fixed ones."""
    fixed = operands[: len(layout.fixed)]
    return operands[len(fixed) :], lambda stage, reals: _stage_p.bind(*fixed, *reals, layout=layout, stage=stage)


def _result_types(*operands: Any, layout: Layout, stage: Stage) -> list[Any]:
    return [operands[at].update(weak_type=False) for at in layout.result_sources(stage)]


def _stage_jvp(operands: Any, changes: Any, *, layout: Layout, stage: Stage) -> tuple[Any, Any]:
    results = _stage_p.bind(*operands, layout=layout, stage=stage)
    given = map(ad.instantiate_zeros, changes[len(layout.fixed) :])
    found = _tangent_p.bind(*operands, *given, layout=layout, stage=stage)
    return results, [*found, *(ad.Zero(jax.typeof(fixed).to_tangent_aval()) for fixed in results[len(found) :])]


def _halves(layout: Layout, operands: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    """Those of the stage, and the changes of its real ones."""
    count = (len(operands) + len(layout.fixed)) // 2
    return operands[:count], operands[count:]


def _tangent(*operands: Any, layout: Layout, stage: Stage) -> list[Any]:
    own, changes = _halves(layout, operands)
    reals, run = _split(layout, own)
    return list(_operator.tangents(layout, stage, run, reals, changes))


def _tangent_jvp(operands: Any, changes: Any, **options: Any) -> tuple[Any, Any]:
    count = len(options["layout"].fixed)
    function = functools.partial(_tangent, *operands[:count], **options)
    found = jax.jvp(function, tuple(operands[count:]), tuple(map(ad.instantiate_zeros, changes[count:])))[1]
    return _tangent_p.bind(*operands, **options), found


def _tangent_transpose(seeds: Any, *operands: Any, layout: Layout, stage: Stage) -> list[Any]:
    own, changes = _halves(layout, operands)
    (reals, run), wanted = _split(layout, own), list(map(ad.is_undefined_primal, changes))
    seeds = list(map(ad.instantiate_zeros, seeds))
    gradients = _operator.cotangents(layout, stage, run, reals, seeds, jnp.zeros_like, wanted)
    return [None] * len(own) + [
        found if is_wanted else None for found, is_wanted in zip(gradients, wanted, strict=True)
    ]


def _batch(primitive: Any, operands: Any, axes: Any, **options: Any) -> tuple[Any, Any]:
    """The kernel is launched for each member of the batch."""
    mapped = {at: jnp.moveaxis(operands[at], axis, 0) for at, axis in enumerate(axes) if axis is not None}

    def launch(member: dict[int, Any]) -> Any:
        return primitive.bind(*(member.get(at, operand) for at, operand in enumerate(operands)), **options)

    results = jax.lax.map(launch, mapped)
    return results, [0] * len(results)


def _run_eagerly(primitive: Any) -> Any:
    return jax.jit(primitive.bind, static_argnames=("layout", "stage"))


for _primitive in (_stage_p, _tangent_p):
    _primitive.multiple_results = True
    _primitive.def_impl(jax.disable_jit(False)(_run_eagerly(_primitive)))
    batching.primitive_batchers[_primitive] = functools.partial(_batch, _primitive)
_stage_p.def_abstract_eval(_result_types)
_tangent_p.def_abstract_eval(
    lambda *operands, layout, stage: _result_types(*operands, layout=layout, stage=stage)[: layout.real_results(stage)]
)
mlir.register_lowering(_stage_p, mlir.lower_fun(_through_python))
for _platform in ("cpu", "cuda"):
    mlir.register_lowering(_stage_p, functools.partial(_lower, _platform), platform=_platform)
mlir.register_lowering(_tangent_p, mlir.lower_fun(_tangent))
ad.primitive_jvps[_stage_p], ad.primitive_jvps[_tangent_p] = _stage_jvp, _tangent_jvp
ad.primitive_transposes[_tangent_p] = _tangent_transpose


def _is_array(value: Any) -> bool:
    return isinstance(value, (jax.Array, np.ndarray))


class JaxFunction:
    """What `qd.ad.jax_function` returns."""

    def __init__(self, kernel: Any, outputs: str | Sequence[str]) -> None:
        self._arguments, self._operator = (kernel, outputs), Operator(kernel, outputs)
        # JAX keeps what it has compiled for each layout, so calls that are alike get the same one.
        self._layouts: dict[Any, Layout] = {}
        functools.update_wrapper(self, self._operator.kernel.function, updated=())
        del vars(self)["__wrapped__"]  # JAX would match its arguments with the parameters of that

    def __reduce__(self) -> tuple[Any, ...]:
        return JaxFunction, self._arguments

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        get_runtime().materialize()
        values = self._operator.flatten(args, kwargs)
        kinds = []
        for at, (slot, value) in enumerate(zip(self._operator.slots, values, strict=True)):
            if slot.kind == "numbers" or (slot.kind == "array" and _is_array(value)):
                values[at] = jnp.asarray(value) if slot.kind == "array" else _numbers(slot, value)
                kinds.append("real" if jnp.issubdtype(values[at].dtype, jnp.floating) else "fixed")
            elif _operator.holds(value, lambda part: isinstance(part, jax.Array)):
                raise TypeError(f"{slot.label} cannot hold a JAX array; pass that as an array or as numbers")
            else:
                kinds.append("other")
        others = [value for value, kind in zip(values, kinds, strict=True) if kind == "other"]
        key = get_runtime().generation, tuple(kinds), _key(others)
        if key not in self._layouts:
            self._layouts[key] = Layout(self._operator, kinds, others)
        layout = self._layouts[key]
        leaves = (values[at] for at in layout.fixed + layout.real)
        return layout.in_order(_stage_p.bind(*leaves, layout=layout, stage=Stage()))


def _numbers(slot: _operator.Parameter, value: Any) -> Any:
    """A scalar, a vector or a matrix as a flat array of its declared type."""
    given = jnp.asarray(value)
    dtype = slot.numbers_type(given.shape, jnp.issubdtype(given.dtype, jnp.floating))
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise TypeError(f"{slot.label} is declared with {dtype}, for which JAX needs the option jax_enable_x64")
    return given.astype(dtype).reshape(-1)


def _key(value: Any) -> Any:
    """Plain data by its value, and anything else by its identity. The layout keeps that alive."""
    if isinstance(value, (Struct, dict)):
        return _key(list((value.to_dict() if isinstance(value, Struct) else value).items()))
    if isinstance(value, (Matrix, list, tuple)):
        return type(value), tuple(map(_key, value.to_list() if isinstance(value, Matrix) else value))
    return repr(value) if isinstance(value, (int, float, str)) else id(value)
