"""The C file that defines what the header declares: tables for the runtime, and functions that pass calls on to it."""

from __future__ import annotations

from collections.abc import Iterable

from quadrants._export import header
from quadrants._export.kernels import Kernel, Member
from quadrants._export.library import Field, Library

_LIFETIME = """\
qd_status {name}_create(const qd_options *given, {name}_state **state) {{
    qd_options options = qd_with_defaults(given);
    qd_status status = qd_create(&library, &options, state);
    if (status != QD_OK) return status;
    {initialisation}
    return QD_OK;
}}
void {name}_destroy({name}_state *state) {{ qd_destroy(state); }}
const char *{name}_last_error(void) {{ return qd_last_error(); }}"""

_FIELD = """\
{prototype} {{
    static const int64_t shape[] = {shape}, strides[] = {strides};
    return (qd_array){{state ? qd_tree(state, {tree}) + {offset} : NULL, QD_{dtype}, {rank}, shape, strides}};
}}"""


def text(library: Library) -> str:
    """The whole file."""
    symbols = dict.fromkeys(symbol for kernel in library.kernels for symbol in kernel.code.functions)
    # A symbol is a digest with a dot in it, so it gets a name for C.
    functions = {symbol: f"qd_function_{number}" for number, symbol in enumerate(symbols)}
    entries = ",\n".join(_kernel_entry(library, kernel, functions) for kernel in library.kernels)
    trees = _list("size_t", library.tree_bytes)
    initialisation = "\n    ".join(
        f"qd_initialise({library.name}_field_{name}(*state), {_bytes(values.tobytes())}, "
        f"{values.size}, {values.itemsize});"
        for name, values in library.initial.items()
    )
    parts = [
        f'#include "{library.name}.h"',
        header.resource("runtime.h"),
        *(f'void {name}(void) __asm__("{symbol}");' for symbol, name in functions.items()),
        f"static const qd_kernel kernels[] = {{\n{entries}\n}};",
        f"static const qd_library library = {{kernels, {len(library.kernels)}, {trees}, {len(library.tree_bytes)}}};",
        _LIFETIME.format(name=library.name, initialisation=initialisation),
        *(_field(library, name, field) for name, field in library.fields.items()),
        *(_launch(library, kernel, number) for number, kernel in enumerate(library.kernels)),
    ]
    return "\n".join(parts) + "\n"


def _braces(items: Iterable[object]) -> str:
    """C has no empty arrays, so each list ends in a zero that nothing reads."""
    return "{" + ", ".join([*map(str, items), "0"]) + "}"


def _list(element_type: str, items: Iterable[object]) -> str:
    return f"(const {element_type}[]){_braces(items)}"


def _bytes(data: bytes) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in data) + '"'


def _offsets(struct: str, members: list[Member]) -> str:
    places = (
        member.name if member.count is None else f"{member.name}[{position}]"
        for member in members
        for position in range(member.count or 1)
    )
    return _list("size_t", (f"offsetof({struct}, {place})" for place in places))


def _kernel_entry(library: Library, kernel: Kernel, functions: dict[str, str]) -> str:
    name, description = f"{library.name}_{kernel.name}", kernel.code.description
    members = [
        f'"{name}"',
        _bytes(description),
        str(len(description)),
        _list("qd_function", (functions[symbol] for symbol in kernel.code.functions)),
        _list("size_t", library.trees_of[kernel.name]),
        _offsets(f"{name}_arguments", kernel.arguments),
        _offsets(f"{name}_results", kernel.results),
    ]
    return "{" + ",\n".join(members) + "}"


def _field(library: Library, name: str, field: Field) -> str:
    return _FIELD.format(
        prototype=header.field_prototype(library, name),
        shape=_braces(field.shape),
        strides=_braces(field.strides),
        tree=field.tree,
        offset=field.offset,
        dtype=field.dtype.upper(),
        rank=len(field.shape),
    )


def _launch(library: Library, kernel: Kernel, number: int) -> str:
    arguments, results = "arguments" if kernel.arguments else "NULL", "results" if kernel.results else "NULL"
    return f"{header.prototype(library, kernel)} {{ return qd_launch(state, {number}, {arguments}, {results}); }}"
