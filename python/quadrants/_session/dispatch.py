"""`perf_dispatch`: of several functions that do the same, call the one that has been measured to be fastest."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from quadrants._base import logging
from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsSyntaxError
from quadrants._session.runtime import sync

_Function = Callable[..., Any]
_USUAL_CALLS_BETWEEN_TRIALS = 300


@dataclasses.dataclass(frozen=True)
class _Schedule:
    first_warmup: int
    warmup: int
    active: int
    repeat_after_count: int
    repeat_after_seconds: float


class _Autotuner:
    """The trials of some implementations on one geometry, and then the calls to the winner."""

    def __init__(self, candidates: tuple[_Function, ...], schedule: _Schedule) -> None:
        self._candidates, self._schedule = candidates, schedule
        self._begin(schedule.first_warmup)

    def _begin(self, warmup: int) -> None:
        rounds = [False] * warmup + [True] * self._schedule.active
        self._trials: Iterator[tuple[_Function, bool]] = (
            (each, timed) for timed in rounds for each in self._candidates
        )
        self._seconds = dict.fromkeys(self._candidates, float("inf"))
        self._winner: _Function | None = None

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._winner is not None and self._is_due():
            self._begin(self._schedule.warmup)
        if self._winner is None:
            if trial := next(self._trials, None):
                return self._try(*trial, args, kwargs)
            self._winner = min(self._candidates, key=self._seconds.__getitem__)
            self._calls, self._since = 0, time.monotonic()
        self._calls += 1
        return self._winner(*args, **kwargs)

    def _is_due(self) -> bool:
        calls, seconds = self._schedule.repeat_after_count, self._schedule.repeat_after_seconds
        return 0 < calls <= self._calls or (seconds > 0 and time.monotonic() - self._since >= seconds)

    def _try(self, candidate: _Function, timed: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not timed:
            return candidate(*args, **kwargs)
        sync()
        start, result = time.perf_counter(), candidate(*args, **kwargs)
        sync()
        self._seconds[candidate] = min(self._seconds[candidate], time.perf_counter() - start)
        return result


class Dispatcher:
    """What `perf_dispatch` makes of a prototype. Each call runs exactly one of the registered implementations."""

    __name__: str

    def __init__(self, prototype: _Function, get_geometry_hash: Callable[..., Hashable], schedule: _Schedule) -> None:
        functools.update_wrapper(self, prototype)
        self._parameters = list(inspect.signature(prototype).parameters)
        self._geometry, self._schedule = get_geometry_hash, schedule
        self._implementations: list[tuple[_Function, _Function | None]] = []
        self._autotuners: dict[tuple[Hashable, tuple[_Function, ...]], _Autotuner] = {}
        requests = os.environ.get("QD_PERFDISPATCH_FORCE")
        self._is_listing = bool(requests)
        choices = (request.strip().partition(":") for request in (requests or "").split(","))
        self._forced = next((wanted for name, _, wanted in choices if name == self.__name__), None)

    def register(self, implementation: _Function | None = None, *, is_compatible: _Function | None = None) -> Any:
        """Add a kernel or a Python function. `is_compatible` gets a call's arguments, and says if it may take them."""
        if implementation is None:
            return functools.partial(self.register, is_compatible=is_compatible)
        parameters = list(inspect.signature(implementation).parameters)
        if parameters != self._parameters:
            raise QuadrantsSyntaxError(
                f"PERFDISPATCH_ANNOTATION_SEQUENCE_MISMATCH: {implementation.__name__} has the parameters "
                f"{parameters}, and {self.__name__} has {self._parameters}"
            )
        if self._is_listing:
            print(f"perf_dispatch '{self.__name__}': registered '{implementation.__name__}'")
        self._implementations.append((implementation, is_compatible))
        return Registered(implementation)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        candidates = tuple(each for each, suits in self._implementations if suits is None or suits(*args, **kwargs))
        if self._forced is not None:
            candidates = self._force(candidates)
        if len(candidates) == 1:
            return candidates[0](*args, **kwargs)
        if not candidates:
            raise QuadrantsRuntimeError(f"No implementation of {self.__name__} is compatible with these arguments")
        key = self._geometry(*args, **kwargs), candidates
        if key not in self._autotuners:
            self._autotuners[key] = _Autotuner(candidates, self._schedule)
        return self._autotuners[key](args, kwargs)

    def _force(self, candidates: tuple[_Function, ...]) -> tuple[_Function, ...]:
        if all(each.__name__ != self._forced for each, _ in self._implementations):
            logging.warn(f"QD_PERFDISPATCH_FORCE names {self._forced!r}, which {self.__name__} does not have")
            self._forced = None
        return tuple(each for each in candidates if each.__name__ == self._forced) or candidates


class Registered:
    """An implementation once it is registered. It can still be called by itself."""

    # The decorators for kernels refuse what has this.
    order_of_decorators = "KERNEL_ANNOTATION_ORDER: put the dispatcher's @register above @qd.kernel"

    def __init__(self, implementation: _Function) -> None:
        self._implementation = implementation

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._implementation(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_implementation"), name)


def perf_dispatch(
    *,
    get_geometry_hash: Callable[..., Hashable],
    first_warmup: int = 1,
    warmup: int = 0,
    active: int = 1,
    repeat_after_count: int | None = None,
    repeat_after_seconds: float | None = None,
) -> Callable[[_Function], Dispatcher]:
    """Turn a function with no body into one that calls the fastest of those given to its `register`.

    Args:
        get_geometry_hash: Gets a call's arguments. Calls for which it differs have their own winners.
        first_warmup: Untimed calls of each implementation before the first trial, which is when it compiles.
        warmup: The same before each later trial.
        active: Timed calls of each implementation in a trial.
        repeat_after_count: Calls until the next trial; 0 for never. It is 300 if neither this nor the next is given.
        repeat_after_seconds: Seconds until the next trial; 0 for never.
    """
    if active < 1 or min(first_warmup, warmup) < 0:
        raise ValueError("perf_dispatch needs active >= 1, and no negative warmup")
    if repeat_after_count is None and repeat_after_seconds is None:
        repeat_after_count = _USUAL_CALLS_BETWEEN_TRIALS
    schedule = _Schedule(first_warmup, warmup, active, repeat_after_count or 0, repeat_after_seconds or 0)
    return lambda prototype: Dispatcher(prototype, get_geometry_hash, schedule)
