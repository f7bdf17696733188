"""What a probe finds at the end of its route, how the kernel makes an integer of it, and what that integer is.

The templates are like those of `routes`. `{k}` is the value that tells one such leaf from another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .model import Keyed

VALUE, IDENTITY, EITHER = Keyed

# What every program's library has.
COMMON = """
arrays = {}

def array(name, make, contents):
    arrays[name] = make(qd.i32, len(contents))
    arrays[name].from_numpy(np.array(contents, np.int32))

class Marked:
    pass

@typing.runtime_checkable
class HasDrag(typing.Protocol):
    drag: int

def having(**members):
    return type("Medium", (), members)()

def first_of(values):
    return values[0]

def clear(values):
    values.fill(2)

def adding(amount):
    @qd.func
    def add(value):
        return value + amount

    return add

@qd.func
def advance(values: qd.template()):
    values[0] += 3
    return values[0]

@qd.func
def distance(first, last):
    return last - first

@qd.func
def spelling(number: qd.template()):
    return len(str(number))
"""


class Leaf(NamedTuple):
    # The kernel's statements, and the model's account of what they add to `r`.
    kernel: str
    compute: Callable = int
    keyed: Keyed = VALUE
    # The statements that leave a new one in `leaf{n}`, and those that change `{x}` in place if that can be done.
    make: str = "leaf{n} = {k!r}"
    edit: str | None = None
    values: Sequence = range(1, 6)
    is_function: bool = False
    may_be_refused: bool = False


def _if(condition):
    return f"if qd.static({condition}):\n    r += 7"


def _when_odd(k):
    return 7 * (k % 2)


def _triangle(k):
    return k * (k + 1) // 2


INTEGER = Leaf("r += {x}")
# Python finds many of these equal.
_NUMBERS = (0, 0.0, -0.0, False, 1, 1.0, True)
_EACH = "for each{n} in qd.static({x}):\n    r += "


def _enum(kernel, compute, base="Enum"):
    make = f"leaf{{n}} = enum.{base}('Phase', list('ABCDE'[:{{k}}]))"
    return Leaf(kernel, compute, IDENTITY, make)


def _member(kernel, base, leaf):
    return Leaf(kernel, int, IDENTITY, f"class Phase(enum.{base}):\n    A = {{k}}\n\nleaf{{n}} = {leaf}")


def _sequences(kernel, compute):
    items = "range(1, {k} + 1)"
    return [
        Leaf(kernel, compute, VALUE, f"leaf{{n}} = list({items})", f"{{x}}[:] = {items}"),
        Leaf(kernel, compute, VALUE, f"leaf{{n}} = tuple({items})"),
        Leaf(kernel, compute, EITHER, f"leaf{{n}} = dict.fromkeys({items}, 0)"),
        Leaf(kernel, compute, EITHER, f"leaf{{n}} = {items}"),
    ]


def _optional(kernel, compute=_when_odd):
    """An object that has an attribute or lacks it, in its class or in itself."""
    members = "**dict(drag={k}) if {k} % 2 else dict()"
    edit = f"vars({{x}}).clear()\nvars({{x}}).update({members})"
    return [
        Leaf(kernel, compute, IDENTITY, f"leaf{{n}} = having({members})"),
        Leaf(kernel, compute, IDENTITY, f"leaf{{n}} = Marked()\nvars(leaf{{n}}).update({members})", edit),
    ]


def _function(make):
    return Leaf("r += {x}(10)", lambda k: k + 10, IDENTITY, make, is_function=True)


_SUBCLASS = "leaf{n} = type('Medium', (Marked,) if {k} % 2 else (), dict())"
_SIZED = "class Sized:\n    def __len__(self):\n        return {k}\n\nleaf{n} = Sized()"
_TRUTH = "class Switch:\n    def __bool__(self):\n        return {k} % 2 == 1\n\nleaf{n} = Switch()"
_NUMPY = "leaf{n} = np.arange({k} + 1)"

CONSTANTS = {
    "integer": [INTEGER],
    "number": [
        Leaf("r += spelling({x})", lambda k: len(str(k)), values=_NUMBERS),
        Leaf(_if("isinstance({x}, float)"), lambda k: 7 * isinstance(k, float), values=_NUMBERS),
    ],
    "value": [
        Leaf("r += len({x})", int, VALUE, "leaf{n} = 'a' * {k}"),
        Leaf(_if("{x} is None"), _when_odd, EITHER, "leaf{n} = None if {k} == 1 else {k}", values=(1, 2, 4)),
        Leaf("r += {x}.sum()", lambda k: k + 1, EITHER, "leaf{n} = qd.Vector([1, {k}])"),
        Leaf("r += int({x}.sum())", _triangle, EITHER, _NUMPY),
        Leaf("r += len({x})", int, IDENTITY, _SIZED),
        Leaf(_if("{x}"), _when_odd, IDENTITY, _TRUTH),
    ],
    "enum": [
        _enum("r += len({x})", int),
        _enum("r += list({x})[-1].value", int),
        _enum(_EACH + "each{n}.value", _triangle),
        _enum(_EACH + "int(each{n})", _triangle, "IntEnum"),
        _enum(_if("'C' in {x}.__members__"), lambda k: 7 * (k >= 3)),
        _member("r += {x}.A.value", "Enum", "Phase"),
        _member("r += {x}['A'].value", "Enum", "Phase"),
        _member("r += {x}.value", "Enum", "Phase.A"),
        _member("r += {x}", "IntEnum", "Phase.A")._replace(keyed=EITHER),
    ],
    "collection": [
        *_sequences("r += len({x})", int),
        *_sequences(_EACH + "each{n}", _triangle),
        *_sequences("r += sum({x})", _triangle),
        *_sequences(_if("3 in {x}"), lambda k: 7 * (k >= 3)),
    ],
    "class": [
        *_optional(_if("isinstance({x}, HasDrag)")),
        *_optional(_if("hasattr({x}, 'drag')")),
        *_optional("r += getattr({x}, 'drag', 9)", lambda k: k if k % 2 else 9),
        Leaf(_if("isinstance({x}, Marked)"), _when_odd, IDENTITY, _SUBCLASS + "()"),
        Leaf(_if("issubclass({x}, Marked)"), _when_odd, IDENTITY, _SUBCLASS),
    ],
    "function": [
        _function("@qd.func\ndef leaf{n}(value):\n    return value + {k}"),
        _function("@qd.pyfunc\ndef leaf{n}(value):\n    return value + {k}"),
        _function("@qd.func\ndef leaf{n}(value, amount={k}):\n    return value + amount"),
        _function("def leaf{n}(value):\n    return value + {k}"),
        _function("leaf{n} = adding({k})"),
    ],
}

# Their value is the `random_seed` of the last `qd.init`.
OPTIONS = [
    Leaf("r += {x}().random_seed", make="leaf{n} = current_cfg", is_function=True),
    Leaf("r += {x}.random_seed", keyed=EITHER, make="leaf{n} = current_cfg()"),
]


def _increment(values):
    values[-1] += 1
    return values[0]


def _advance(values):
    values[0] += 3
    return 3


def _fill(values):
    before, values[:] = values[0], [2] * len(values)
    return before


# The model gets the contents as a list.
ARRAYS = [
    *[Leaf("r += {x}[0]", lambda values: values[0])] * 3,
    Leaf("r += {x}.shape[0]", len),
    Leaf("for j{n} in {x}:\n    r += {x}[j{n}]", sum),
    *[Leaf("{x}[{x}.shape[0] - 1] += 1\nr += {x}[0]", _increment)] * 2,
    Leaf("r += distance({x}[0], advance({x}))", _advance),
    Leaf("r += first_of({x})", lambda values: values[0]),
    Leaf("r += {x}[0]\n{x}.fill(2)", _fill),
    Leaf("r += {x}[0]\nclear({x})", _fill),
]
REFUSABLE = [
    Leaf("r += int({x}.to_numpy().sum())", sum, may_be_refused=True),
    Leaf("r += {x}[0]\n{x}.from_numpy(np.full({x}.shape, 2, np.int32))", _fill, may_be_refused=True),
    Leaf(
        "found{n} = []\nif {x}[0] > 4:\n    found{n}.append(1)\nr += len(found{n})",
        lambda values: int(values[0] > 4),
        may_be_refused=True,
    ),
]
