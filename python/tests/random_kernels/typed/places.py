"""Chooses the elements that a program reads and writes.

Each parallel loop gives each memory a role that keeps its iterations from racing. A few accesses ignore their role.
"""

import math

from .choices import Choices, plus


def is_own(role):
    """Whether an iteration may both read and write."""
    return role == "free" or isinstance(role, tuple)


class Places(Choices):
    def choose_role(self, memory):
        """A role is "read", the update that all iterations make, or how each finds the elements that are its own."""
        updates = ["add", "add", "min", "max"] + ["mul", "and", "or", "xor"] * (
            memory.dtype[0] != "f" and not memory.member
        )
        reductions = [self.pick(updates)] * (memory.dtype != "u1")
        own = (self.pick(["forward"] * 7 + ["backward", "rotated"]), self.random.randrange(3))
        return self.among(
            ["read", *[own] * 2 * bool(memory.shape)], reductions=reductions * (8 if self.is_single else 2)
        )

    def choose_roles(self):
        memories = self.arrays + self.variables
        shared = {memory.storage: self.choose_role(memory) for memory in memories}
        if all(shared[array.storage] == "read" for array in self.arrays):
            shared[self.pick([array for array in self.arrays if array.shape]).storage] = ("forward", 0)
        # A single iteration has no races, so arguments that overlap can have different roles.
        self.roles = {x.name: self.choose_role(x) if self.is_single else shared[x.storage] for x in memories}

    def role(self, memory):
        return "free" if "chaos" in self.features and self.chance(0.05) else self.roles.get(memory.name, "free")

    def position(self, rank):
        """The text and the extent of each coordinate of this iteration, in an array with so many axes."""
        if rank == len(self.space):
            return list(zip(self.indices, self.space, strict=True))
        terms = [f"{i} * {math.prod(self.space[axis + 1 :])}" for axis, i in enumerate(self.indices[:-1])]
        return [(f"({' + '.join([*terms, self.indices[-1]])})", math.prod(self.space))]

    def own_index(self, array, way, shift):
        *outer, (i, count) = self.position(len(array.shape))
        views = [view for view in self.arrays if view.storage == array.storage]
        first, room = max(view.start for view in views), min(view.shape[-1] for view in views)
        stride = room // count
        i = {"forward": i, "backward": f"({count - 1} - {i})", "rotated": f"(({i} + {shift}) % {count})"}[way]
        constant = first - array.start + min(shift, room - stride * count) + self.random.randrange(stride)
        last = plus(i if stride == 1 else f"{i} * {stride}", constant)
        return [text for text, _ in outer] + [f"{array.shape[-1] - 1} - ({last})" if array.is_mirrored else last]

    def any_index(self, size, i=None, count=0):
        fixed = str(self.random.randrange(size))
        if "gathers" in self.features and self.chance(0.2):
            value = self.pick([*self.counters, f"qd.i32({self.leaf(False, self.variables)})"])
            return self.pick([f"{value} % {size}", f"qd.min(qd.max({value}, 0), {size - 1})"])
        if i is None:
            return fixed
        near, last = plus(i, self.random.randint(-3, 3)), size - 1
        inside = [plus(i, self.random.randint(0, size - count)), i, f"{last} - {i}"] if count <= size else []
        edges = [f"({near}) % {size}", f"qd.min(qd.max({near}, 0), {last})", f"qd.max(0, qd.min({last}, {near}))"]
        edges += [f"({near}) & {(1 << size.bit_length() - 1) - 1}", f"({near}) // 32 % {size}"]
        return self.among([fixed, *inside], edges=edges)

    def index(self, array, role):
        if isinstance(role, tuple):
            index = self.own_index(array, *role)
        elif not self.indices or (role != "read" and self.chance(0.9 if self.is_single else 0.4)):
            index = [str(self.pick([0, 0, 0, size - 1])) for size in array.shape]
        else:
            position = zip(array.shape, self.position(len(array.shape)), strict=True)
            index = [self.any_index(size, *coordinate) for size, coordinate in position]
        return [plus(f"({at})", low) if low else at for at, low in zip(index, array.low, strict=False)]

    def subscript(self, memory, role):
        if not memory.shape:
            return "[None]" * memory.is_lone
        index = self.index(memory, role)
        return f"[{self.group if self.group and index == self.indices else ', '.join(index)}]"

    def place(self, memory, role, whole=False):
        steps = [self.subscript(memory, role), memory.member]
        text = memory.name + "".join(reversed(steps) if memory.member and self.chance(0.25) else steps)
        if memory.element and not whole:
            text += f"[{', '.join(self.any_index(size) for size in memory.element)}]"
        return text

    def cell(self, field, role):
        """A sparse node and an index, as arguments. A role of its own gives an iteration only cells of one element."""
        nodes = [(node, sides) for node, sides in field.nodes if not isinstance(role, tuple) or max(sides) == 1]
        if not nodes:
            return None
        node, sides = self.pick(nodes)
        index = [
            f"({at}) // {side}" if side > 1 else at for at, side in zip(self.index(field, role), sides, strict=True)
        ]
        return f"{node}, [{', '.join(index)}]"

    def readable(self, memories):
        roles = [(memory, self.role(memory)) for memory in memories]
        return [(memory, role) for memory, role in roles if role == "read" or is_own(role)]

    def leaf(self, is_real, memories):
        sources = self.readable(memories)
        if not sources or self.chance(0.15):
            dtype = self.dtype(is_real)
            counted = [] if is_real else self.indices * 2 + self.counters * 2
            return self.pick([f"qd.{dtype}({self.constant(dtype)})", *counted])
        memory, role = self.pick(sources)
        if not is_real and memory.nodes and self.chance(0.3) and (cell := self.cell(memory, role)):
            return f"qd.i32(qd.is_active({cell}))"
        text = self.place(memory, role)
        if (memory.dtype[0] == "f") == is_real:
            return text
        return f"qd.{self.dtype(is_real)}({text}{' & 7' * is_real})"
