"""A kernel as an operation of torch. This module imports torch.

`torch.compile` follows a call as far as `_apply_described`, and sees the launches behind that as one custom operator.
"""

from __future__ import annotations

import ast
import functools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers.sharing import borrow, device, is_in_reach
from quadrants._session.runtime import current_cfg
from quadrants._session.streams import Stream, create_event, launching_on
from quadrants.ad import _operator
from quadrants.ad._operator import Layout, Operator, Stage

# What compiled graphs refer to, by its `id`. An operation goes with its last use, and the others stay.
_known: dict[int, Any] = {}
_operators: weakref.WeakValueDictionary[int, Operator] = weakref.WeakValueDictionary()


def _is_on_our_gpu(tensor: Any) -> bool:
    return bool(tensor.is_cuda) and is_in_reach(tensor.__dlpack_device__())


def _for_kernel(tensor: Any, is_read_only: bool) -> Any:
    """An input is in a form that the kernel refuses to write, as autograd would not learn of the change."""
    if not is_read_only:
        return tensor.numpy() if tensor.device.type == "cpu" else tensor
    if _is_on_our_gpu(tensor):
        return borrow(tensor)._replace(is_read_only=True)
    view = tensor.cpu().numpy()
    view.flags.writeable = False
    return view


@functools.cache
def _wrapped(stream: Any) -> Stream:
    """Torch has a fixed pool of streams, and a wrapper keeps the scratch memory of its launches."""
    return Stream.wrap(stream)


def _launch(layout: Layout, stage: Stage, operands: Sequence[Any]) -> list[Any]:
    """The results of a stage. The last operand and the last result are the seed of the kernel's random numbers."""
    if not any(map(_is_on_our_gpu, operands)):
        return _run_stage(layout, stage, operands)
    with torch.cuda.device(device()[1]):  # torch shares only the tensors of its current device
        is_captured = torch.cuda.is_current_stream_capturing()
        if not (is_captured or current_cfg().gpu_streams):
            return _run_stage(layout, stage, operands)
        if stage != Stage():
            _take_turn_at_the_pool(is_captured)
        with launching_on(_wrapped(torch.cuda.current_stream())):
            return _run_stage(layout, stage, operands, is_captured)


def _take_turn_at_the_pool(is_captured: bool) -> None:
    """A derivative borrows memory that the last one has given back, perhaps with work still queued on its stream."""
    if is_captured:
        raise QuadrantsRuntimeError("The derivative of a kernel cannot go on a stream that is being captured")
    create_event().record()  # a command on the default stream is in order with all others


def _as_constants(numbers: Any) -> Any:
    """Numbers of the host, made on the GPU by commands that hold their values, so that a graph can repeat those."""
    return torch.stack([torch.full((), number, dtype=numbers.dtype, device="cuda") for number in numbers.tolist()])


def _run_stage(layout: Layout, stage: Stage, operands: Sequence[Any], is_captured: bool = False) -> list[Any]:
    parts, results = layout.parts(stage)
    leaves = {part.slot: operands[part.operand] for part in parts if part.number == 0 and part.operand is not None}
    tensors = []
    for slot, _, position, is_written in parts:
        leaf = leaves[slot]
        tensor = torch.zeros_like(leaf) if position is None else operands[position].detach().resolve_neg()
        if (parameter := layout.operator.slots[slot]).kind == "numbers":
            dtype = parameter.numbers_type(leaf.shape, leaf.is_floating_point())
            tensor = tensor.to(getattr(torch, dtype.name)).reshape(-1)
            tensor = _as_constants(tensor) if is_captured and not tensor.is_cuda else tensor
        is_copied = is_written and position is not None
        tensors.append(tensor.clone(memory_format=torch.contiguous_format) if is_copied else tensor.contiguous())
    arrays = [
        _for_kernel(tensor, not (part.is_written or part.number)) for tensor, part in zip(tensors, parts, strict=True)
    ]
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    launch, _ = layout.record(stage, arrays, has_own_gradients=True, is_deterministic=is_deterministic)
    if stage != Stage() and launch.seed is not None:
        launch.reseed(int(operands[-1]) % 2**64)
    _operator.execute(launch, stage)
    seed = torch.tensor(np.uint64(launch.seed or 0).astype(np.int64))
    return [*(_like(tensors[at], leaves[parts[at].slot]) for at in results), seed]


def _like(tensor: Any, leaf: Any) -> Any:
    """The gradient of numbers is flat, and has their declared type."""
    is_alike = (tensor.shape, tensor.dtype) == (leaf.shape, leaf.dtype)
    return tensor if is_alike else tensor.reshape(leaf.shape).to(leaf.dtype, copy=True)


class _Described(Layout):
    """A layout that a compiled graph can name: by the operator, the kinds, and each other value or its `id`."""

    def __init__(self, description: str) -> None:
        operator, kinds, others = ast.literal_eval(description)
        values = [_known[value] if is_known else value for is_known, value in others]
        super().__init__(_operators[operator], kinds, values)
        self.description = description


def _stage_of(order: int, is_gradient: bool, wanted: Sequence[bool]) -> Stage:
    return Stage(order, is_gradient, tuple(map(bool, wanted)) or None)


@torch.library.custom_op("quadrants::launch", mutates_args=())  # type: ignore[untyped-decorator]
def _launch_described(
    description: str, order: int, is_gradient: bool, wanted: list[bool], operands: list[torch.Tensor]
) -> list[torch.Tensor]:
    return _launch(_Described(description), _stage_of(order, is_gradient, wanted), operands)


@_launch_described.register_fake  # type: ignore[untyped-decorator]
def _(description: str, order: int, is_gradient: bool, wanted: list[bool], operands: list[Any]) -> list[Any]:
    sources = _Described(description).result_sources(_stage_of(order, is_gradient, wanted))
    return [*(operands[at].new_empty(operands[at].shape) for at in sources), operands[-1].new_empty(())]


class _Call:
    """A stage of a layout, in one object that `torch.func` does not look into."""

    def __init__(self, layout: Layout, stage: Stage) -> None:
        self.layout, self.stage = layout, stage

    def split(self, operands: Sequence[Any]) -> tuple[Sequence[Any], _operator.Run]:
        """The real operands, and what runs other stages with the rest."""
        fixed, seed = operands[: len(self.layout.fixed)], operands[-1]

        def run(stage: Stage, reals: Sequence[Any]) -> Any:
            return _Function.apply(_Call(self.layout, stage), *fixed, *reals, seed)[:-1]

        return operands[len(fixed) : -1], run


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(call: _Call, *operands: Any) -> tuple[Any, ...]:
        layout, stage = call.layout, call.stage
        if isinstance(layout, _Described):
            wanted = list(stage.wanted or ())
            return tuple(_launch_described(layout.description, stage.order, stage.is_gradient, wanted, list(operands)))
        return tuple(_launch(layout, stage, operands))

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.call, *operands = inputs
        if context.call.stage == Stage():
            operands[-1] = output[-1]
        context.save_for_backward(*operands)
        context.save_for_forward(*operands)
        context.mark_non_differentiable(*output[context.call.layout.real_results(context.call.stage) :])
        context.result_count = len(output)

    @staticmethod
    def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
        layout, stage, (reals, run) = context.call.layout, context.call.stage, context.call.split(context.saved_tensors)
        wanted, seeds = context.needs_input_grad[1 + len(layout.fixed) : -1], seeds[: layout.real_results(stage)]
        gradients = _operator.cotangents(layout, stage, run, reals, seeds, torch.zeros_like, wanted)
        return None, *[None] * len(layout.fixed), *gradients, None

    @staticmethod
    def jvp(context: Any, _: None, *changes: Any) -> tuple[Any, ...]:
        layout, stage, (reals, run) = context.call.layout, context.call.stage, context.call.split(context.saved_tensors)
        given = zip(reals, changes[len(layout.fixed) : -1], strict=True)
        results = _operator.tangents(
            layout, stage, run, reals, [torch.zeros_like(x) if v is None else v for x, v in given]
        )
        return *results, *[None] * (context.result_count - len(results))

    @staticmethod
    def vmap(info: Any, axes: Any, call: _Call, *operands: Any) -> tuple[Any, Any]:
        """The kernel is launched for each member of the batch."""
        if info.batch_size == 0:
            raise ValueError("A kernel cannot be mapped over an empty batch")
        batched = list(zip(operands, axes[1:], strict=True))
        members = (
            _Function.apply(call, *(x if axis is None else x.select(axis, at) for x, axis in batched))
            for at in range(info.batch_size)
        )
        results = tuple(map(torch.stack, zip(*members, strict=True)))
        return results, (0,) * len(results)


def _apply(layout: Layout, leaves: Sequence[Any]) -> Any:
    return layout.in_order(_Function.apply(_Call(layout, Stage()), *leaves, torch.zeros((), dtype=torch.int64)))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _apply_described(description: Any, leaves: Sequence[Any]) -> Any:
    return _apply(_Described(repr(description)), leaves)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _make_known(value: Any, number: int) -> int:
    _known[number] = value
    return number


def _numbers(value: Any) -> Any:
    """A number, or nested lists of numbers and tensors, as a tensor."""
    if isinstance(value, (list, tuple)):
        return torch.stack([_numbers(part) for part in value])
    if isinstance(value, (torch.Tensor, np.ndarray, np.generic)):
        return value if isinstance(value, torch.Tensor) else torch.tensor(value)
    return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else torch.int64)


class TorchFunction:
    """What `qd.ad.torch_function` returns."""

    def __init__(self, kernel: Any, outputs: str | Sequence[str]) -> None:
        self._arguments, self._operator = (kernel, outputs), Operator(kernel, outputs)
        self._number = id(self._operator)
        _operators[self._number] = self._operator
        functools.update_wrapper(self, self._operator.kernel.function, updated=())

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchFunction, self._arguments

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        kinds: list[str] = []
        found: dict[str, list[Any]] = {"fixed": [], "real": [], "other": []}
        for slot, value in zip(self._operator.slots, self._operator.flatten(args, kwargs), strict=True):
            if slot.kind == "numbers":
                value = _numbers(value)
            elif slot.kind == "array" and isinstance(value, np.ndarray) and slot.label not in self._operator.written:
                value = torch.tensor(value)  # a copy, as the program may change it before the gradient runs
            if slot.kind != "other" and isinstance(value, torch.Tensor):
                kinds.append("real" if value.is_floating_point() else "fixed")
            elif _operator.holds(value, _has_gradient):
                raise TypeError(f"No gradient can reach the tensor in {slot.label}; pass it as an array or as numbers")
            else:
                kinds.append("other")
            found[kinds[-1]].append(value)
        leaves = found["fixed"] + found["real"]
        if not torch.compiler.is_compiling():
            return _apply(Layout(self._operator, kinds, found["other"]), leaves)
        others = tuple(
            (False, value)
            if value is None or isinstance(value, (int, float, str))
            else (True, _make_known(value, id(value)))
            for value in found["other"]
        )
        return _apply_described((self._number, tuple(kinds), others), leaves)


def _has_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad
