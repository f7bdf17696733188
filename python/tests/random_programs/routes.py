"""Where a probe starts, and the steps that it takes from there, as templates of text.

In a template, `{n}` is a number that makes names unique, `{x}` the object that the step starts from, and `{v}` the one
that it leads to. A line `BODY` stands for the rest of the probe, which adds to the variable `r`.
"""

from typing import NamedTuple

from .model import Keyed, Origin

VALUE, IDENTITY, EITHER = Keyed

# What every program's library has.
COMMON = """
class Holder:
    def __init__(self, item):
        self.item = item

    @property
    def shown(self):
        return self.item

    def fetch(self):
        return self.item

@qd.data_oriented
class Oriented(Holder):
    pass

@qd.data_oriented
class Alike(Holder):
    def __eq__(self, other):
        return isinstance(other, Alike)

    def __hash__(self):
        return 0

class Slotted:
    __slots__ = ("__weakref__", "item")

    def __init__(self, item):
        self.item = item

class Indexed(Holder):
    def __getitem__(self, key):
        return self.item

class Forwarding(Holder):
    def __getattr__(self, name):
        if name != "forwarded":
            raise AttributeError(name)
        return self.item

class Named(typing.NamedTuple):
    y: object
    x: object

def same(value):
    return value

def item_of(holder):
    return holder.item

def flip(pair):
    pair[0], pair[1] = pair[1], pair[0]

def derived(item):
    return type("Derived", (type("Base", (), {"item": item}),), {})
"""


class Step(NamedTuple):
    """One way from an object to a part of it."""

    # How it counts in a key. None for a step that stays at the same object.
    keyed: Keyed | None
    # Python's way to make the object, to read the part, and to replace the part if that can be done.
    make: str
    get: str
    put: str | None
    # The kernel's name for the part, if that is not `get`, and the statements and definitions that lead there.
    read: str | None = None
    kernel: str = "BODY"
    define: str = ""
    # Whether the part is an attribute of a class, so that a function would become a method.
    binds: bool = False


def _func(head, indent=""):
    lines = ["@qd.func", f"def {head}:", "    r = 0", "    BODY", "    return r"]
    return "".join(f"{indent}{line}\n" for line in lines)


def _attribute(make, keyed=IDENTITY, read=None, **more):
    return Step(keyed, make, "{x}.item", "{x}.item = {v}", read, **more)


def _visited(define):
    """The rest of the probe is in a func of a base class."""
    base = "@qd.data_oriented\nclass Base{n}(Holder):\n" + _func("visit(self)", "    ")
    define = f"{base}\nclass Visited{{n}}(Base{{n}}):\n    {define}"
    return _attribute("Visited{n}({v})", read="self.item", kernel="r += {x}.visit()", define=define)


def _sequences(read=None, kernel="BODY"):
    return [
        Step(VALUE, "[0, {v}]", "{x}[1]", "{x}[1] = {v}", read, kernel),
        Step(VALUE, "(0, {v})", "{x}[1]", None, read, kernel),
    ]


def _dict(read=None, kernel="BODY"):
    return Step(EITHER, "dict(item={v})", "{x}['item']", "{x}['item'] = {v}", read, kernel)


def _stay(read, kernel="BODY", define=""):
    return Step(None, "{v}", "{x}", None, read, kernel, define)


def _dataclass(options, annotation="object"):
    return f"@dataclasses.dataclass({options})\nclass Record{{n}}:\n    item: {annotation}"


_IF_SECOND = "\n    if qd.static(i{n} == 1):\n        BODY"
_OVERRIDE = "@qd.func\n    def visit(self):\n        return "
_PROPERTY = "class Over{n}(Holder):\n    @property\n    def shown(self):\n        return super().shown"

# A kind is drawn first and then one of its steps, so that a kind with many spellings does not crowd the others out.
STEPS = {
    "holder": [
        _attribute("Holder({v})"),
        _attribute("Slotted({v})"),
        _attribute("types.SimpleNamespace(item={v})", EITHER),
    ],
    "data-oriented": [_attribute("Oriented({v})"), _attribute("Alike({v})", EITHER)],
    "plain Python": [
        *(_attribute(make, read="{x}.shown") for make in ("Holder({v})", "Oriented({v})")),
        _attribute("Holder({v})", read="{x}.fetch()"),
        _attribute("Alike({v})", EITHER, read="{x}.fetch()"),
        _attribute("Holder({v})", read="item_of({x})"),
        _attribute("Oriented({v})", read="getattr({x}, 'item')"),
        _attribute("Indexed({v})", read="{x}[3]"),
        _attribute("Forwarding({v})", read="{x}.forwarded"),
        _attribute("Over{n}({v})", read="{x}.shown", define=_PROPERTY),
    ],
    "class": [
        _attribute("derived({v})"),
        Step(IDENTITY, "derived({v})()", "{x}.item", "type({x}).__base__.item = {v}", binds=True),
        Step(IDENTITY, "derived({v})()", "type({x}).item", "type({x}).item = {v}"),
    ],
    "method": [
        _visited("pass"),
        _visited(_OVERRIDE + "super().visit()"),
        _visited(_OVERRIDE + "super(Visited{n}, self).visit()"),
        _visited(_OVERRIDE + "Base{n}.visit(self)"),
    ],
    "sequence": [*_sequences(), *_sequences("{x}[-1]"), *_sequences("{x}[len({x}) - 1]"), *_sequences("{x}[1:][0]")],
    "iteration": [
        *_sequences("item{n}", "for i{n}, item{n} in qd.static(enumerate({x})):" + _IF_SECOND),
        *_sequences("item{n}", "for i{n}, item{n} in qd.static(zip(range(2), {x})):" + _IF_SECOND),
        *_sequences("item{n}", "for item{n} in qd.static({x}[1:]):\n    BODY"),
        *_sequences("list(reversed({x}))[0]"),
        Step(VALUE, "[{v}]", "{x}[0]", "{x}[0] = {v}", "item{n}", "for item{n} in qd.static({x}):\n    BODY"),
    ],
    "dict": [
        _dict(),
        _dict("{x}.get('item')"),
        _dict("item{n}", "for item{n} in qd.static({x}.values()):\n    BODY"),
        _dict("item{n}", "for _key{n}, item{n} in qd.static({x}.items()):\n    BODY"),
        _dict("{x}[key{n}]", "for key{n} in qd.static({x}):\n    BODY"),
    ],
    "record": [
        Step(VALUE, "Named(0, {v})", "{x}.x", None),
        Step(VALUE, "Named({v}, 0)", "{x}[0]", None),
        Step(VALUE, "Record{n}({v})", "{x}.item", None, define=_dataclass("frozen=True")),
        _attribute("Record{n}({v})", EITHER, define=_dataclass("")),
    ],
    "func": [
        _stay("x", "r += nested{n}({x})", _func("nested{n}(x: qd.template())")),
        _stay("x", "r += nested{n}(x={x})", _func("nested{n}(unused=0, x: qd.template() = None)")),
    ],
    "alias": [_stay("alias{n}", "alias{n} = qd.static({x})\nBODY"), _stay("same({x})")],
}


class Pair(NamedTuple):
    """A last step, to two leaves `{v}` and `{w}`. The kernel reads the first, swaps them, and does both again."""

    keyed: Keyed
    make: str
    read: str
    swap: str
    define: str = ""


_BUFFERS = """class Buffers{n}:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def swap(self):
        self.old, self.new = self.new, self.old
"""
PAIRS = [
    Pair(IDENTITY, "Buffers{n}({v}, {w})", "{x}.old", "{x}.swap()", _BUFFERS),
    Pair(IDENTITY, "Buffers{n}({v}, {w})", "{x}.old", "{x}.swap()", "@qd.data_oriented\n" + _BUFFERS),
    Pair(VALUE, "[{v}, {w}]", "{x}[0]", "flip({x})"),
    Pair(EITHER, "dict(enumerate([{v}, {w}]))", "{x}[0]", "flip({x})"),
]


class Root(NamedTuple):
    """Where a probe starts. `get` and `put` are for a script, which knows the modules `main` and `library`."""

    origin: Origin
    get: str
    put: str
    read: str
    kernel: str = "BODY"
    define: str = ""
    # The annotation of the kernel's parameter `given{n}`, whose argument is the global of that name in `main`.
    annotation: str | None = None
    # Lines of the factory that makes the kernel.
    enclose: str = ""


def _root(origin, place, read, **more):
    return Root(origin, place, place + " = {v}", read, **more)


def typed(origin, annotation, frozen):
    """A member of a parameter that is annotated with a dataclass."""
    put = "main.given{n} = Record{n}({v})"
    define = _dataclass(f"frozen={frozen}", annotation)
    if not frozen:
        put, define = "main.given{n}.item = {v}", define + "\n\ngiven{n} = Record{n}(None)"
    return Root(origin, "main.given{n}.item", put, "given{n}.item", define=define, annotation="Record{n}")


def parameter(annotation):
    return _root(Origin.TEMPLATE, "main.given{n}", "given{n}", annotation=annotation)


MEMBER = _root(Origin.MEMBER, "main.solver.member{n}", "self.member{n}")

_CLOSURE = (
    "def factory{n}(closed):\n" + _func("read()", "    ") + "\n    return read, (lambda: closed).__closure__[0]\n"
)
GLOBALS = [
    _root(Origin.GLOBAL, "main.value{n}", "value{n}"),
    _root(Origin.GLOBAL, "library.value{n}", "library.value{n}"),
    _root(Origin.GLOBAL, "library.value{n}", "value{n}", kernel="r += read{n}()", define=_func("read{n}()")),
    _root(
        Origin.GLOBAL,
        "main.cell{n}.cell_contents",
        "closed{n}",
        enclose="global cell{n}\nclosed{n} = None\ncell{n} = (lambda: closed{n}).__closure__[0]",
    ),
    _root(
        Origin.GLOBAL,
        "library.cell{n}.cell_contents",
        "closed",
        kernel="r += read{n}()",
        define=_CLOSURE + "\nread{n}, cell{n} = factory{n}(None)",
    ),
    _root(
        Origin.GLOBAL,
        "library.default{n}.item",
        "holder.item",
        kernel="r += read{n}()",
        define="default{n} = Holder(None)\n\n" + _func("read{n}(holder: qd.template() = default{n})"),
    ),
]
