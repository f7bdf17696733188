"""What the kernels of a library share: its name, its trees, and the fields that C can reach."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadrants._export import names
from quadrants._export.kernels import Kernel
from quadrants._scalars.dtypes import BY_NAME


@dataclass(frozen=True)
class Field:
    """Where a field is in a state, as `qd_abi::signature::Strided` says."""

    tree: int
    dtype: str
    shape: tuple[int, ...]
    offset: int
    strides: tuple[int, ...]


class Library:
    """All that the header and the C file are generated from."""

    def __init__(self, name: str, target: str, kernels: list[Kernel], initial: Mapping[str, Any]) -> None:
        names.require_identifier(name, "the library, which name= sets,")
        if name.partition("_")[0] == "qd":
            raise ValueError(f"A library cannot be called {name!r}, as the runtime's own names start with 'qd_'")
        self.name, self.target, self.kernels = name, target, kernels
        # The size of each tree of a state; and for each kernel, the positions of its own trees in that list.
        self.tree_bytes, self.trees_of = _share_trees(kernels)
        self.fields = self._name_fields()
        self.initial = {field: self._initial_values(field, values) for field, values in initial.items()}
        self._require_distinct_names()

    def _name_fields(self) -> dict[str, Field]:
        """Each field has the names that kernels know it by. One that stands for several starts with its kernel's."""
        uses = []
        for kernel in self.kernels:
            for tree, number in zip(kernel.trees, self.trees_of[kernel.name], strict=True):
                for field in (field for field in tree["fields"] if field["strided"]):
                    offset, strides = field["strided"]["offset"], tuple(field["strided"]["strides"])
                    place = Field(number, field["dtype"], tuple(field["shape"]), offset, strides)
                    uses.append((kernel.name, names.identifier(field["name"]), place))
        meanings = defaultdict(set)
        for _, name, place in uses:
            meanings[name].add(place)
        fields = {name: place for _, name, place in uses if len(meanings[name]) == 1}
        for kernel_name, name, place in uses:
            if len(meanings[name]) > 1:
                fields[names.identifier(f"{kernel_name}_{name}", fields)] = place
        return fields

    def _initial_values(self, name: str, values: Any) -> np.ndarray[Any, Any]:
        if name not in self.fields:
            raise ValueError(f"initial= has {name!r}, but the fields that C can reach are {sorted(self.fields)}")
        field = self.fields[name]
        array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
        if array.shape != field.shape:
            raise ValueError(f"The field {name} has the shape {field.shape}, and its initial values {array.shape}")
        converted = array.astype(BY_NAME[field.dtype].numpy)
        if not BY_NAME[field.dtype].is_real and not np.array_equal(converted, array):
            raise ValueError(f"The field {name} holds {field.dtype}, which some of its initial values do not fit")
        return converted

    def _require_distinct_names(self) -> None:
        own = ["state", "create", "destroy", "last_error", *(f"field_{name}" for name in self.fields)]
        of_kernels = [kernel.name + suffix for kernel in self.kernels for suffix in ("", "_arguments", "_results")]
        for name, count in Counter(own + of_kernels).items():
            if count > 1:
                raise ValueError(f"The header would declare {self.name}_{name} twice; give a kernel another name")


def _share_trees(kernels: list[Kernel]) -> tuple[list[int], dict[str, list[int]]]:
    users = [kernel for kernel in kernels if kernel.trees]
    sizes: dict[Hashable, int] = {}
    positions: dict[str, list[int]] = {kernel.name: [] for kernel in kernels}
    for kernel in users:
        for tree in kernel.trees:
            if tree["id"] is None and len(users) > 1:
                raise ValueError(f"A qd.tree of {kernel.name} has no id, which says whether other kernels share it")
            key = ("slot", tree["slot"]) if tree["id"] is None else tree["id"]
            if sizes.setdefault(key, tree["bytes"]) != tree["bytes"]:
                raise ValueError(f"The qd.tree with the id {key} has another size in {kernel.name} than elsewhere")
            positions[kernel.name].append(list(sizes).index(key))
    return list(sizes.values()), positions
