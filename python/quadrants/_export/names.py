"""How C spells the names and the types of kernels."""

from __future__ import annotations

import re
from collections.abc import Collection

# Those of C and of C++, and the macros of the headers that a library's header includes.
_KEYWORDS = frozenset(
    """NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if inline int linux
    long mutable namespace new noexcept not not_eq nullptr offsetof operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast stderr stdin stdout
    struct switch template this thread_local throw true try typedef typeid typename typeof union unix unsigned using
    virtual void volatile wchar_t while xor xor_eq""".split()  # noqa: SIM905
)

C_TYPES = {
    "u1": "bool",
    "f16": "qd_f16",
    "f32": "float",
    "f64": "double",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}


def require_identifier(name: object, role: str) -> None:
    """Refuse a name that the user has chosen, unless C can have it."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"The name of {role} must be a letter and then letters, digits or underscores, not {name!r}")


def stem(symbol: str) -> str:
    """A symbol of the IR without the suffix that makes it unique, such as `$4`."""
    return symbol.partition("$")[0]


def identifier(symbol: str, taken: Collection[str] = ()) -> str:
    """A C name for a symbol such as `state.links[0]`, which is no keyword and is not taken."""
    name = "_".join(re.findall(r"[A-Za-z0-9_]+", stem(symbol).encode("ascii", "backslashreplace").decode()))
    name = name if re.match(r"[A-Za-z_]", name) else f"value_{name}"
    while name in _KEYWORDS or name in taken:
        name += "_"
    return name
