"""Text with run-time values in it: what `print` and `assert` take.

A kernel holds a message as a format string such as `x = {f32:.3e}`, which `runtime/abi/src/message.rs` describes. When
it runs, it hands that back with the bits of each scalar, and the formatting happens here. Specs are those of `printf`.
"""

from __future__ import annotations

import functools
import re
import string
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, DataType, f64, literal_type
from quadrants._values.matrix import Matrix
from quadrants._values.operands import is_runtime, plain
from quadrants._values.struct import Struct

_SPEC = re.compile(r"(?P<layout>[-+ #0]*\d*(?:\.\d+)?)(?:hh|h|ll|l|L)?(?P<conversion>[diuoxXeEfFgG]?)")
_PERCENT = re.compile(r"%(%|[-+ #0]*\d*(?:\.\d+)?l*[a-zA-Z])")
# What is not plain text in a message. The fill character of a spec may be a brace.
_MARKUP = re.compile(
    r"(?P<brace>\{\{|\}\})|\{U\+(?P<code>(?:10|[0-9A-F])?[0-9A-F]{1,4})\}"
    rf"|\{{(?:(?P<name>\w+)=)?(?P<dtype>{'|'.join(BY_NAME)})(?::(?P<spec>(?:.[<>=^])?[^{{}}]*))?\}}",
    re.DOTALL,
)
# IR is UTF-8, which has no lone surrogates.
_SURROGATE = re.compile("[\ud800-\udfff]")
# `qd-upgrade` would take this for the JSON that a message used to be.
_LIKE_JSON = re.compile(r'\[\s*(["\[].*)?\]', re.DOTALL)


class Text:
    """Strings, and pairs of a run-time scalar and its spec."""

    def __init__(self, parts: list[str | tuple[Any, str]]) -> None:
        self.parts = parts

    def __add__(self, other: str | Text) -> str | Text:
        return join_text([self, other])

    def __radd__(self, other: str) -> str | Text:
        return join_text([other, self])


def join_text(pieces: Iterable[str | Text]) -> str | Text:
    """The pieces in a row. It is a plain string if they all are."""
    parts = [part for piece in pieces for part in (piece.parts if isinstance(piece, Text) else [piece])]
    return "".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else Text(parts)


def _listed(opening: str, items: Iterable[str | Text], closing: str) -> str | Text:
    return join_text([opening, *[piece for item in items for piece in (", ", item)][1:], closing])


def _conversions(dtype: DataType) -> str:
    """The conversions that suit a type, its default first."""
    return "feEFgG" if dtype.is_real else "dioxX" if dtype.is_signed or dtype.bits == 1 else "uoxX"


def _format_number(number: Any, spec: str, dtype: DataType) -> str:
    parsed = _SPEC.fullmatch(spec)
    if parsed is None:
        return format(number, spec)
    conversion = parsed["conversion"] or _conversions(dtype)[0]
    if conversion in "uoxX" and not dtype.is_real:
        number %= 1 << dtype.bits  # these have no sign
    return str(f"%{parsed['layout']}{conversion}" % number)


def format_value(value: Any, spec: str = "", conversion: int = -1) -> str | Text:
    """One value as text. A spec applies to each number in it."""
    value = plain(value)
    if isinstance(value, Text):
        return value
    members = core.intrinsic("members", value) if isinstance(value, core.Expr) else None
    if members is not None or isinstance(value, Struct):
        names = value._members if members is None else members
        return _listed("{", (f"{name!r}: " + format_value(value[name], spec) for name in names), "}")
    if isinstance(value, Matrix) or (isinstance(value, core.Expr) and value.get_shape()):
        value = value.to_list()
    if isinstance(value, (list, tuple)) and (spec or is_runtime(value)):
        items = [format_value(item, spec) for item in value]
        return _listed("[", items, "]") if isinstance(value, list) else _listed("(", items, ",)"[len(items) != 1 :])
    if isinstance(value, core.Expr):
        parsed = _SPEC.fullmatch(spec)
        if parsed is None:
            format(0.0 if value.dtype.is_real else 0, spec)  # a spec of Python's own: report a bad one now
        elif parsed["conversion"] not in _conversions(value.dtype):
            raise QuadrantsTypeError(f"The format {spec!r} doesn't match '{value.dtype}'.")
        return Text([(value, spec)])
    if isinstance(value, (int, float)) and spec and core.compiling():
        return _format_number(value, spec, f64 if isinstance(value, float) else literal_type(value))
    return format(string.Formatter().convert_field(value, chr(conversion) if conversion > 0 else None), spec)


def _format_call(template: str, /, *args: Any, **kwargs: Any) -> str | Text:
    if not core.compiling():
        return template.format(*args, **kwargs)
    fields = list(string.Formatter().parse(template))
    unnumbered = iter(range(len(fields)))
    keys = [
        next(unnumbered) if name == "" else int(name) if name and name.isdigit() else name for _, name, *_ in fields
    ]
    expected = max((key + 1 for key in keys if isinstance(key, int)), default=0)
    if expected != len(args):
        raise QuadrantsSyntaxError(f"Expected {expected} positional argument(s), but received {len(args)} instead.")
    for name in sorted(set(kwargs) ^ {key for key in keys if isinstance(key, str)}):
        raise QuadrantsSyntaxError(f"Keyword {name!r} not {'used' if name in kwargs else 'found'}.")
    pieces: list[str | Text] = []
    for (literal, _, spec, conversion), key in zip(fields, keys, strict=True):
        pieces.append(literal)
        if key is not None:
            value = args[key] if isinstance(key, int) else kwargs[key]
            pieces.append(format_value(value, spec or "", ord(conversion) if conversion else -1))
    return join_text(pieces)


def format_method(template: str) -> Any:
    """`template.format`, for arguments that may be run-time values."""
    return functools.partial(_format_call, template)


def percent_format(template: str, values: Any) -> str | Text:
    """`template % values`, for values that may be run-time ones."""
    if not is_runtime(values):
        return str(template % values)
    literals, specs = _PERCENT.split(template)[::2], _PERCENT.findall(template)
    remaining = list(values) if isinstance(values, tuple) else [values]
    if len(remaining) != len(specs) - specs.count("%"):
        raise QuadrantsTypeError(f"{template!r} does not take {len(remaining)} values")
    pieces: list[str | Text] = [literals[0]]
    for spec, literal in zip(specs, literals[1:], strict=True):
        value: Any = "%" if spec == "%" else remaining.pop(0)
        is_scalar = isinstance(value, core.Expr) and spec[-1] not in "sr" and not value.get_shape()
        if is_scalar and value.dtype.is_real and spec[-1] in "oxX":
            raise QuadrantsTypeError(f"The format {spec!r} doesn't match '{value.dtype}'.")
        pieces += [
            Text([(value, spec)]) if is_scalar else format_value(value, "" if spec[-1] in "sr%" else spec),
            literal,
        ]
    return join_text(pieces)


def kernel_print(*args: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    """`print` in a kernel. It always flushes."""
    pieces = [piece for value in args for piece in (sep, format_value(value))][1:]
    core.intrinsic("print", join_text([*pieces, end]))


def encode_text(value: Any) -> tuple[str, list[Any]]:
    """The message for a value, and the run-time scalars that go into it."""
    text = format_value(value)
    parts = text.parts if isinstance(text, Text) else [text]
    message = "".join(_literal(part) if isinstance(part, str) else _hole(*part) for part in parts)
    if _LIKE_JSON.fullmatch(message):
        message = "{U+5B}" + message[1:]
    return message, [part[0] for part in parts if not isinstance(part, str)]


def _literal(text: str) -> str:
    return _SURROGATE.sub(lambda found: f"{{U+{ord(found[0]):X}}}", text.replace("{", "{{").replace("}", "}}"))


def _hole(scalar: Any, spec: str) -> str:
    return f"{{{scalar.dtype.name}:{spec}}}" if spec else f"{{{scalar.dtype.name}}}"


def decode(dtype: str, word: int) -> Any:
    """The number in the low bits of a word."""
    return np.frombuffer(word.to_bytes(8, "little"), BY_NAME[dtype].numpy)[0].item()


def render(message: str, words: Iterable[int]) -> str:
    """The text of a message, given the bits of its scalars. A hole that has no value stays as it is."""
    remaining = iter(words)

    def replace(found: re.Match[str]) -> str:
        if not found["dtype"]:
            return found["brace"][0] if found["brace"] else chr(int(found["code"], 16))
        if (word := next(remaining, None)) is None:
            return found[0]
        dtype = BY_NAME[found["dtype"]]
        return _format_number(decode(dtype.name, word), found["spec"] or (".12" if dtype.name == "f64" else ""), dtype)

    return _MARKUP.sub(replace, message)


def specs_beyond_printf(message: str) -> list[str]:
    """The specs in a message that only Python's `format` knows."""
    specs = [found["spec"] for found in _MARKUP.finditer(message) if found["spec"]]
    return [spec for spec in specs if not _SPEC.fullmatch(spec)]


def named_values(message: str, words: Sequence[int]) -> Iterator[tuple[str, Any]]:
    """The name and the value of each hole in a message that has a name."""
    holes = [found for found in _MARKUP.finditer(message) if found["dtype"]]
    return (
        (hole["name"], decode(hole["dtype"], word)) for hole, word in zip(holes, words, strict=False) if hole["name"]
    )


def write_message(message: str, words: Sequence[int]) -> None:
    """Carry out a `print` of a running kernel."""
    print(render(message, words), end="", file=sys.stdout, flush=True)
