"""Operations on the lanes of a subgroup, all of which must make the call together.

A `_tiled` form works on each aligned run of `2**log2_size` lanes apart. The plain form is one tile of every lane.
"""

import functools
from collections.abc import Callable
from typing import Any

from quadrants.simt import _networks
from quadrants.simt._common import ADD, AND, MAX, MIN, MUL, OR, XOR, Monoid, named, renamed
from quadrants.simt._lanes import all_equal_tiled as all_equal_tiled
from quadrants.simt._lanes import all_true_tiled as all_true_tiled
from quadrants.simt._lanes import any_true_tiled as any_true_tiled
from quadrants.simt._lanes import ballot as ballot
from quadrants.simt._lanes import ballot_first_n as ballot_first_n
from quadrants.simt._lanes import broadcast as broadcast
from quadrants.simt._lanes import broadcast_first as broadcast_first
from quadrants.simt._lanes import elect as elect
from quadrants.simt._lanes import group_size as group_size
from quadrants.simt._lanes import invocation_id as invocation_id
from quadrants.simt._lanes import lanemask_eq as lanemask_eq
from quadrants.simt._lanes import lanemask_ge as lanemask_ge
from quadrants.simt._lanes import lanemask_gt as lanemask_gt
from quadrants.simt._lanes import lanemask_le as lanemask_le
from quadrants.simt._lanes import lanemask_lt as lanemask_lt
from quadrants.simt._lanes import log2_group_size as log2_group_size
from quadrants.simt._lanes import mem_fence as mem_fence
from quadrants.simt._lanes import shuffle as shuffle
from quadrants.simt._lanes import shuffle_down as shuffle_down
from quadrants.simt._lanes import shuffle_up as shuffle_up
from quadrants.simt._lanes import shuffle_xor as shuffle_xor
from quadrants.simt._lanes import sync as sync
from quadrants.simt._networks import bitonic_sort_kv_tiled as bitonic_sort_kv_tiled


def _whole(tiled: Callable[..., Any]) -> Callable[..., Any]:
    def operation(*arguments: Any, **keywords: Any) -> Any:
        return tiled(*arguments, **keywords, log2_size=log2_group_size())

    return named(operation, tiled.__name__.removesuffix("_tiled"), (tiled.__doc__ or "").replace("tile", "subgroup"))


def _forms(family: str, network: Callable[..., Any], monoid: Monoid) -> tuple[Callable[..., Any], Callable[..., Any]]:
    doc = (network.__doc__ or "").format(f"`{monoid.name}`")
    tiled = named(functools.partial(network, monoid), f"{family}_{monoid.name}_tiled", doc)
    return _whole(tiled), tiled


all_true, any_true, all_equal = map(_whole, (all_true_tiled, any_true_tiled, all_equal_tiled))
bitonic_sort_kv = _whole(bitonic_sort_kv_tiled)

reduce_all_add, reduce_all_add_tiled = _forms("reduce_all", _networks.reduce, ADD)
reduce_all_min, reduce_all_min_tiled = _forms("reduce_all", _networks.reduce, MIN)
reduce_all_max, reduce_all_max_tiled = _forms("reduce_all", _networks.reduce, MAX)
reduce_add, reduce_add_tiled = _forms("reduce", _networks.reduce, ADD)
reduce_min, reduce_min_tiled = _forms("reduce", _networks.reduce, MIN)
reduce_max, reduce_max_tiled = _forms("reduce", _networks.reduce, MAX)
segmented_reduce_add, segmented_reduce_add_tiled = _forms("segmented_reduce", _networks.segmented, ADD)
segmented_reduce_min, segmented_reduce_min_tiled = _forms("segmented_reduce", _networks.segmented, MIN)
segmented_reduce_max, segmented_reduce_max_tiled = _forms("segmented_reduce", _networks.segmented, MAX)
inclusive_add, inclusive_add_tiled = _forms("inclusive", _networks.inclusive, ADD)
inclusive_mul, inclusive_mul_tiled = _forms("inclusive", _networks.inclusive, MUL)
inclusive_min, inclusive_min_tiled = _forms("inclusive", _networks.inclusive, MIN)
inclusive_max, inclusive_max_tiled = _forms("inclusive", _networks.inclusive, MAX)
inclusive_and, inclusive_and_tiled = _forms("inclusive", _networks.inclusive, AND)
inclusive_or, inclusive_or_tiled = _forms("inclusive", _networks.inclusive, OR)
inclusive_xor, inclusive_xor_tiled = _forms("inclusive", _networks.inclusive, XOR)
exclusive_add, exclusive_add_tiled = _forms("exclusive", _networks.exclusive, ADD)
exclusive_mul, exclusive_mul_tiled = _forms("exclusive", _networks.exclusive, MUL)
exclusive_min, exclusive_min_tiled = _forms("exclusive", _networks.exclusive, MIN)
exclusive_max, exclusive_max_tiled = _forms("exclusive", _networks.exclusive, MAX)
exclusive_and, exclusive_and_tiled = _forms("exclusive", _networks.exclusive, AND)
exclusive_or, exclusive_or_tiled = _forms("exclusive", _networks.exclusive, OR)
exclusive_xor, exclusive_xor_tiled = _forms("exclusive", _networks.exclusive, XOR)

barrier = renamed(sync, "subgroup", "barrier")
memory_barrier = renamed(mem_fence, "subgroup", "memory_barrier")
ballot_full_subgroup = renamed(ballot, "subgroup", "ballot_full_subgroup")
