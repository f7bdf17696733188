"""The program around a kernel: its arrays, and launches with other sizes and with arguments that overlap."""

import math

from .model import DTYPES


def source_of(draft):
    return "\n".join(_Host(draft).lines) + "\n"


class _Host:
    """Each launch gets new arrays, but for the fields, which would need another compilation."""

    def __init__(self, draft):
        self.draft, self.lines, self._names = draft, ["result = []"], 0
        constant = draft.chance(0.25)
        sizes = self._sizes()
        plan = [(sizes, False)]
        if draft.chance(0.35):
            plan = draft.pick([(sizes, True)], [(sizes, False), (sizes, True), (sizes, False)])
        elif not constant and draft.chance(0.2):
            plan.append((self._sizes(), False))
        largest = {name: max(1, *(launch[name] for launch, _ in plan)) for name in sizes}
        fields = [array for array in draft.arrays if array.storage == "field"]
        self._fields = {array.name: self._container(array, self._shape(array, largest)) for array in fields}
        self._largest = largest
        self._kernel(sizes if constant else None)
        for launch, overlaps in plan:
            self._launch(launch, overlaps, constant)

    def _sizes(self):
        return {name: self.draft.pick(*options) for name, options in self.draft.sizes.items()}

    def _shape(self, array, sizes):
        return tuple(eval(str(extent), dict(sizes)) for extent in array.extents)

    def _define(self, value):
        self._names += 1
        self.lines.append(f"a{self._names} = {value}")
        return f"a{self._names}"

    def _values(self, array, shape, sizes):
        dtype = DTYPES[array.dtype]
        if array.sequence:
            self.lines.append(f"n, m, k = {sizes['n']}, {sizes['m']}, np.arange({shape[0]})")
            return f"({array.sequence}).astype({dtype!r})"
        low, high = {"u1": (0, 2), "u8": (0, 9)}.get(array.dtype, (-4, 5))
        generator = f"np.random.default_rng({self.draft.rng.randrange(1000)})"
        return f"{generator}.integers({low}, {high}, {shape}).astype({dtype!r})"

    def _container(self, array, shape):
        """Its name, and whether it is in row-major order."""
        order = ""
        if array.storage == "field" and array.rank > 1 and self.draft.chance(0.4):
            order = f", order={''.join(self.draft.rng.sample('ijk'[: array.rank], array.rank))!r}"
        maker = f"qd.Vector.{array.storage}({shape[-1]}, " if array.vector else f"qd.{array.storage}("
        return self._define(f"{maker}qd.{array.dtype}, {shape[: array.rank]}{order})"), not order

    def _kernel(self, constants):
        draft, parameters = self.draft, []
        for array in draft.arrays:
            element = f"qd.types.vector({array.extents[-1]}, qd.{array.dtype})" if array.vector else f"qd.{array.dtype}"
            annotation = f"qd.types.ndarray(dtype={element}, ndim={array.rank})"
            parameters.append(f"{array.name}: {'qd.template()' if array.storage == 'field' else annotation}")
        if constants:
            self.lines.append(f"n, m = {constants['n']}, {constants['m']}")
        else:
            parameters += ["n: qd.i32", "m: qd.i32"]
        returns = " -> qd.i64" if draft.returned else ""
        self.lines += ["@qd.kernel", f"def run({', '.join(parameters)}){returns}:", *draft.declarations, *draft.lines]
        if draft.returned:
            terms = (f"qd.i64({name}) * {2 * at + 1}" for at, name in enumerate(draft.returned))
            self.lines.append(f"    return {' + '.join(terms)}")

    def _argument(self, array, sizes):
        shape = self._shape(array, self._largest if array.storage == "field" else sizes)
        values = self._values(array, shape, sizes)
        if array.storage == "numpy" or 0 in shape:
            return self._define(values)
        name, _ = self._fields.get(array.name) or self._container(array, shape)
        self.lines.append(f"{name}.from_numpy({values})")
        return name

    def _overlap(self, arguments, sizes):
        """Changes one or two arguments so that they share memory, with each other or with themselves."""
        draft = self.draft
        data = [array for array in draft.arrays if array.dtype == draft.dtype and not array.sequence]
        movable = [array for array in data if array.storage != "field"]
        if not movable:
            return
        first = draft.pick(*movable)
        shape = self._shape(first, sizes)
        count = math.prod(shape)
        fields = [array for array in data if array.storage == "field" and self._fields[array.name][1]]
        roomy = [array for array in fields if math.prod(self._shape(array, sizes)) >= count]
        second = draft.pick(first, *[array for array in movable + roomy if array is not first] * 3)
        other = self._shape(second, sizes)
        other_count = math.prod(other)
        if second is first:
            # Along one axis, each step stays in place or moves by a single number.
            strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            strides[draft.rng.randrange(first.rank)] = draft.pick(0, 1)
            memory = self._define(self._values(first, count + 1, sizes))
            in_bytes = f"[stride * {memory}.itemsize for stride in {strides}]"
            arguments[first.name] = f"np.lib.stride_tricks.as_strided({memory}, {shape}, {in_bytes})"
        elif second.storage == "field":
            start = min(draft.pick(0, 1, 5), other_count - count)
            flat = f"{arguments[second.name]}.to_numpy(copy=False).reshape(-1)"
            arguments[first.name] = f"{flat}[{start}:{start + count}].reshape({shape})"
        elif (shape, first.vector) == (other, second.vector) and draft.chance(0.4):
            arguments[first.name] = arguments[second.name]
        else:
            start = draft.pick(0, 1, 1, 2, 7, 16, max(0, other_count - 1), other_count)
            memory = self._define(self._values(first, max(start + count, other_count), sizes))
            arguments[first.name] = f"{memory}[{start}:{start + count}].reshape({shape})"
            arguments[second.name] = f"{memory}[:{other_count}].reshape({other})"

    def _launch(self, sizes, overlaps, constant):
        arguments = {array.name: self._argument(array, sizes) for array in self.draft.arrays}
        if overlaps:
            self._overlap(arguments, sizes)
        scalars = [] if constant else [str(sizes["n"]), str(sizes["m"])]
        self.lines.append(f"result.append(run({', '.join([*arguments.values(), *scalars])}))")
        for field, _ in self._fields.values():
            self._define(f"{field}.to_numpy()")
