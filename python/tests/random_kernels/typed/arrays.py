"""Makes and fills the arrays of a program: fields, trees, ndarrays, arrays of NumPy, and views of the last two."""

import dataclasses
import math

from .choices import SPECIALS, Choices, Memory, type_name


class Arrays(Choices):
    def add_array(self):
        name, space = self.name("a"), self.space if self.chance(0.8) else (math.prod(self.space),)
        stride = 1 if self.is_long else self.pick([1, 1, 1, 2, 3])
        shape = (*space[:-1], space[-1] * stride + self.pick([0, 0, 2, 5]))
        is_struct = self.members and self.chance(0.6)
        members = self.members if is_struct else [(self.pick(self.dtypes), self.pick(self.elements), "")]
        parts = [Memory(name, *member, shape) for member in members]
        kinds = ["tree"] * 3 + ["field"] * 5 + ["ndarray"] * 12 * (not is_struct)
        kind = self.among(kinds, sparse=["tree"] * 20, numpy=["numpy"] * 30 * (not is_struct))
        if kind == "numpy":
            return self.add_numpy_array(parts[0])
        if kind == "ndarray":
            self.setup.append(f"{name} = qd.ndarray({type_name(*members[0][:2])}, {shape})")
            for _ in range(self.pick([1, 2] if self.is_single else [1, 1, 2])):
                self.pass_view(parts[0], name, "qd.types.ndarray()")
        else:
            constructor = "S.field(" if is_struct else f"qd.field({type_name(*members[0][:2])}, "
            layout = (self.place_in_tree if kind == "tree" else self.add_field)(parts[0], constructor)
            parts = [dataclasses.replace(part, is_global=True, **layout) for part in parts]
            self.arrays += parts
        for part in parts:
            values = self.values(part.dtype, part.shape + part.element, is_sparse=bool(part.nodes))
            self.setup.append(f"{name}{part.member}.from_numpy({values})")

    def add_lone_field(self):
        field = Memory(self.name("a"), self.pick(self.dtypes), self.pick(self.elements), is_global=True, is_lone=True)
        self.setup.append(f"{field.name} = qd.field({type_name(field.dtype, field.element)}, ())")
        self.arrays.append(field)

    def values(self, dtype, sizes, is_sparse=False):
        limit = 7 if dtype[0] == "f" else self.pick([3, 20, 20, 2**63])
        source = f"np.random.default_rng({self.random.randrange(99)})"
        values = f"{source}.integers({-limit}, {limit}, {sizes})"
        if dtype[0] == "f" and "specials" in self.features and self.chance(0.6):
            values = f"{source}.choice([-6, -2.5, -1, 0, 0.5, 1, 2, 3, 5, {self.pick(SPECIALS)}], {sizes})"
        elif is_sparse:
            values = f"({values} * (np.random.default_rng(0).random({sizes}) < {self.pick([0, 0.05, 0.2, 0.6])}))"
        return f"{values}.astype({_numpy_type(dtype)})"

    def add_field(self, array, constructor):
        """Returns what the layout changes of `array`."""
        arguments, low = f"shape={array.shape}", array.low
        if self.chance(0.4):
            low = tuple(self.random.randint(-9, 4) for _ in array.shape)
            arguments += f", offset={low}"
        if len(array.shape) > 1 and not array.member:
            arguments += f', order="{"".join(self.random.sample("ijk"[: len(array.shape)], len(array.shape)))}"'
        arguments += self.pick(["", ", layout=qd.Layout.SOA"]) * bool(array.element or array.member)
        self.setup.append(f"{array.name} = {constructor}{arguments})")
        return {"low": low}

    def place_in_tree(self, array, constructor):
        """As `add_field`, for a field of blocks, which may share its cells with a field of another type."""
        levels, grid = [], array.shape
        for _ in range(self.pick([1, 1, 2])):
            levels.insert(0, tuple(self.pick([1, 2] if len(grid) == 3 else [1, 2, 3, 4, 8]) for _ in grid))
            grid = tuple(-(-size // side) for size, side in zip(grid, levels[0], strict=True))
        levels.insert(0, grid)
        tree = node = self.name("t")
        self.setup.append(f"{array.name}, {tree} = {constructor.removesuffix(', ')}), qd.FieldsBuilder()")
        nodes = []
        for depth, sizes in enumerate(levels):
            kind, parent, node = self.among(["dense"], sparse=["pointer", "bitmasked"]), node, self.name("t")
            self.setup.append(f"{node} = {parent}.{kind}(qd.{'ijk'[: len(sizes)]}, {sizes})")
            if kind != "dense":
                nodes.append((node, _product([(1,) * len(sizes), *levels[depth + 1 :]])))
        fields = self.random.sample([array.name, f"qd.field(qd.{self.pick(self.dtypes)})"], 2)
        self.setup += [f"{node}.place({self.pick([array.name, ', '.join(fields)])})", f"{tree}.finalize()"]
        return {"shape": _product(levels), "nodes": tuple(nodes)}

    def add_numpy_array(self, array):
        """Its axes lie in any order, and the last before those of an element has a step. Views may interleave."""
        sizes, rank, step = list(array.shape + array.element), len(array.shape), self.pick([1, 1, 1, 2, 3, -1, -2])
        sizes[rank - 1] *= abs(step)
        axes = list(range(len(sizes)))
        order = self.random.sample(axes, len(axes)) if self.chance(0.5) else axes
        values = self.values(array.dtype, tuple(sizes[axis] for axis in order))
        self.setup.append(f"{array.name} = np.array({values}, {_numpy_type(array.dtype)})")
        whole = array.name + f".transpose({[order.index(axis) for axis in axes]})" * (order != axes)
        annotation = f"qd.types.ndarray({type_name(array.dtype, array.element)}, {rank})"
        for _ in range(self.pick([1, 2, 2])):
            phase, is_mirrored = self.random.randrange(abs(step)), self.chance(0.2)
            text = whole + f"[{':, ' * (rank - 1)}{phase if step > 0 else -1 - phase}::{step}]" * (step != 1)
            view = dataclasses.replace(array, storage=f"{array.name} {phase}", is_mirrored=is_mirrored)
            self.pass_view(view, text, annotation)

    def pass_view(self, array, text, annotation):
        """Passes an array to the kernel, perhaps without its first elements."""
        rank, first = len(array.shape), array.shape[0]
        start = self.random.randint(0, min(2, first - math.prod(self.space))) if rank == 1 else 0
        is_cut_inside = start and array.storage == array.name and self.chance(0.3)
        text += f"[{start}:]" * (start > 0 and not is_cut_inside) + f"[{':, ' * (rank - 1)}::-1]" * array.is_mirrored
        name = self.argument(annotation, text)
        if is_cut_inside:
            self.views.append(f"{name}_view = {name}[{start}:]")
            name += "_view"
        self.arrays.append(dataclasses.replace(array, name=name, shape=(first - start, *array.shape[1:]), start=start))


def _numpy_type(dtype):
    return "bool" if dtype == "u1" else f'"{dtype[0]}{int(dtype[1:]) // 8}"'


def _product(levels):
    return tuple(map(math.prod, zip(*levels, strict=True)))
