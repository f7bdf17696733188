"""What a launch may give. This is plain Python, and knows neither the product nor the text of a program.

- A constant is fixed from the first call of a kernel's version until `qd.init`. So is the choice of a global array.
- Template arguments select the version: plain data by type and bits, and other objects by identity.
- A list, a dict or another holder inside an argument may bring a new version when it is replaced or its items change.
- An array that is reached from an argument is the one that is there at each launch.
- The contents of an array are never constants.

The rules leave some things open, such as whether another array brings another version. So the model follows what the
product did, and objects only when no reading of the rules explains it.
"""

import enum
from collections.abc import Callable
from typing import NamedTuple


class Keyed(enum.Enum):
    """How an object in a template argument takes part in selecting a version."""

    BY_VALUE = enum.auto()
    BY_IDENTITY = enum.auto()
    EITHER_WAY = enum.auto()


class Origin(enum.Enum):
    """Where a probe starts."""

    GLOBAL = enum.auto()
    TEMPLATE = enum.auto()
    MEMBER = enum.auto()  # of `self`
    RUN_TIME = enum.auto()


class Probe(NamedTuple):
    """What one probe would find at some moment."""

    origin: Origin
    # The objects on its way, outermost first. Each has a serial number in place of its identity.
    objects: tuple[tuple[Keyed, int], ...]
    # One leaf or two: constants, or the names of arrays.
    leaves: tuple
    has_arrays: bool
    # What the kernel computes from a constant, or from the contents of an array, which it may change.
    compute: Callable

    def is_bound_at_launch(self):
        return self.origin is Origin.RUN_TIME or (self.has_arrays and self.origin is not Origin.GLOBAL)


class Init(NamedTuple):
    pass


class Store(NamedTuple):
    """The host makes an array, or overwrites it."""

    array: str
    contents: tuple[int, ...]


class Launch(NamedTuple):
    receiver: int  # the serial number of `self`
    probes: tuple[Probe, ...]
    may_be_refused: bool
    # A `self` that defines equality is plain data if its members are.
    receiver_has_equality: bool = False


def _same_members(first, second, depth):
    """Whether a change inside an argument, below some of its objects, may bring another version: {False} if so."""
    holders, others = first.objects[depth:], second.objects[depth:]
    is_collection = any(keyed is not Keyed.BY_IDENTITY for keyed, _ in holders)
    has_collection = is_collection or isinstance(first.leaves[0], (list, tuple, dict))
    return {False} if holders != others or (has_collection and repr(first.leaves) != repr(second.leaves)) else set()


def _same_key(first, second):
    """The possible answers to whether one probe lets two launches share a version."""
    if first.origin in (Origin.GLOBAL, Origin.RUN_TIME):
        return {True}
    if first.has_arrays:
        if (first.objects, first.leaves) == (second.objects, second.leaves):
            return {True}
        is_another_object = first.objects[:1] != second.objects[:1] and first.objects[0][0] is Keyed.BY_IDENTITY
        return {False} if first.origin is Origin.TEMPLATE and is_another_object else {True, False}
    if first.origin is Origin.MEMBER:
        return {True} | _same_members(first, second, 0)
    answers = set()
    for depth, ((keyed, one), (_, other)) in enumerate(zip(first.objects, second.objects, strict=True), 1):
        if keyed is not Keyed.BY_VALUE:
            answers.add(one == other)
        if keyed is Keyed.BY_IDENTITY:
            return answers | _same_members(first, second, depth)
    return answers | {repr(first.leaves) == repr(second.leaves)}


def _same_version(first, second):
    """The possible answers to whether two launches share a version."""
    answers = [{first.receiver == second.receiver}, *map(_same_key, first.probes, second.probes)]
    members = [pair for pair in zip(first.probes, second.probes, strict=True) if pair[0].origin is Origin.MEMBER]
    if first.receiver_has_equality:
        answers[0] |= {True, all(repr(one.leaves) == repr(other.leaves) for one, other in members)}
    return {all(map(max, answers)), all(map(min, answers))}


class Model:
    """Follows the steps of one process."""

    def __init__(self):
        self.arrays = {}
        # Each launch since `qd.init`, with the launches that may have been the first call of its version.
        self.history = []

    def objection(self, steps, outcomes):
        """Why these cannot be the outcomes of the launches among the steps, or None if they can."""
        outcomes = enumerate(outcomes, 1)
        for step in steps:
            if isinstance(step, Init):
                self.arrays, self.history = {}, []
            elif isinstance(step, Store):
                self.arrays[step.array] = list(step.contents)
            else:
                number, outcome = next(outcomes)
                if expected := self._follow(step, outcome):
                    return f"launch {number} gave {outcome}, not {' or '.join(expected)}"
        return None

    def _follow(self, launch, outcome):
        """Takes in an outcome. If it is not a possible one, returns those that are."""
        if "refused" in outcome and launch.may_be_refused:
            return []
        candidates = [(first, self._outcome(launch, first)) for first in self._first_calls(launch)]
        if explaining := [first for first, expected in candidates if expected == outcome]:
            self.history.append((launch, explaining))
            self.arrays = {name: list(contents) for name, contents in outcome["arrays"].items()}
            return []
        return sorted({str(expected) for _, expected in candidates})

    def _first_calls(self, launch):
        """The launches that may have been the first call of the version that this one runs."""
        found = []
        for earlier, first_calls in reversed(self.history):
            answers = _same_version(earlier, launch)
            if answers == {True} and not found:
                return first_calls
            if True in answers:
                found += first_calls
        return [*found, launch]

    def _outcome(self, launch, first_call):
        arrays = {name: list(contents) for name, contents in self.arrays.items()}
        results = []
        for present, fixed in zip(launch.probes, first_call.probes, strict=True):
            result = 0
            for leaf in (present if present.is_bound_at_launch() else fixed).leaves:
                result = result * 1000 + present.compute(arrays[leaf] if present.has_arrays else leaf)
            results.append(result)
        return {"results": results, "arrays": arrays}
