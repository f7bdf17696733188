"""One probe: its text in the kernel, and the statements that set and change what it finds."""

import itertools
import random
import textwrap

from . import leaves, model, routes
from .model import Origin


def _nest(template, body):
    """Puts lines in the place of the line `BODY`."""
    lines = template.splitlines()
    return "\n".join(textwrap.indent(body, line[:-4]) if line.strip() == "BODY" else line for line in lines)


class Probe:
    """Draws from a generator of its own, so that it stays the same when a program is shrunk."""

    def __init__(self, number, rng):
        self.number, self.rng = number, rng
        kind = rng.choices(["constant", "array", "option", "run-time"], [50, 42, 4, 4])[0]
        self.has_arrays, self.is_option = kind == "array", kind == "option"
        self.steps, self.pair = [], None
        if kind == "run-time":
            self.leaf, self.root = leaves.INTEGER, routes.typed(Origin.RUN_TIME, "qd.i32", rng.random() < 0.5)
        else:
            self.leaf = self._draw_leaf()
            self._draw_route()
        self.containers = [(self.name(depth), step) for depth, step in enumerate(self.steps) if step.keyed]
        self.array_makers = rng.choice([["qd.field"], ["qd.ndarray"]] * 3 + [["qd.field", "qd.ndarray"]])
        self._serials = itertools.count()
        # What it finds now, the seed of what it finds when a process begins, and the sizes of the arrays that exist.
        self.objects, self.values, self.initial, self.sizes = [], [], None, {}

    def name(self, depth):
        return f"{self.number}_{depth}"

    def _draw_leaf(self):
        if self.has_arrays:
            return self.rng.choice(leaves.REFUSABLE if self.rng.random() < 0.06 else leaves.ARRAYS)
        return self.rng.choice(leaves.OPTIONS if self.is_option else self.rng.choice([*leaves.CONSTANTS.values()]))

    def _draw_route(self):
        rng = self.rng
        steps = [rng.choice(rng.choice([*routes.STEPS.values()])) for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4]))]
        self.steps = [step for step in steps if not (step.binds and self.leaf.is_function)]
        if rng.random() < 0.15:
            self.pair = rng.choice(routes.PAIRS)
        # How many steps the kernel takes outside the loop that swaps the pair.
        self.swap_depth = rng.randint(0, len(self.steps))

        is_bare_array = self.has_arrays and not self.pair and not any(step.keyed for step in self.steps)
        annotation = "qd.Tensor" if is_bare_array else "qd.template()"
        typed = routes.typed(Origin.TEMPLATE, annotation, rng.random() < 0.5)
        roots = [rng.choice(routes.GLOBALS), routes.parameter(annotation), routes.MEMBER, typed]
        self.root = rng.choices(roots, [4, 3, 3, 1])[0]

    def text(self):
        """The statements of the kernel, and the definitions that they need."""
        definitions = []

        def enter(part, x, n, rest):
            """A step or a root, around the text that `rest` makes of the part's name."""
            body = rest((part.read or part.get).format(x=x, n=n))
            definitions.append(_nest(part.define.format(n=n), body))
            return _nest(part.kernel.format(x=x, n=n), body)

        def swapping(body, x, depth):
            for step in self.steps[depth:]:
                x = step.get.format(x=x)
            loop = f"for _round{self.number} in qd.static(range(2)):\n    r *= 1000\n    BODY\n    "
            return _nest(loop + self.pair.swap.format(x=x), body)

        def follow(x, depth):
            if depth < len(self.steps):
                body = enter(self.steps[depth], x, self.name(depth), lambda part: follow(part, depth + 1))
            else:
                body = self.leaf.kernel.format(x=self.pair.read.format(x=x) if self.pair else x, n=self.number)
            return swapping(body, x, depth) if self.pair and depth == self.swap_depth else body

        if self.pair:
            definitions.append(self.pair.define.format(n=self.number))
        return enter(self.root, None, self.number, lambda x: follow(x, 0)), [*filter(None, definitions)]

    def state(self):
        """What the model needs to know of it now."""
        return model.Probe(
            self.root.origin, tuple(self.objects), tuple(self.values), self.has_arrays, self.leaf.compute
        )

    def begin(self, script, is_edited):
        """Sets it up in a new process, as in the last one or with other leaves."""
        if self.initial is None or is_edited:
            self.initial = self.rng.random()
        self.sizes = {}
        self._replace(script, 0, random.Random(self.initial))

    def restart(self, script):
        """Replaces what `qd.init` has made useless."""
        if self.has_arrays or self.is_option:
            self.sizes = {}
            self._replace(script, 0, self.rng)

    def change(self, script):
        """Changes something, at any depth that allows it."""
        chance, end = self.rng.random(), self._path(len(self.containers))
        if self.has_arrays and chance < 0.3:
            name = self.rng.choice(sorted(self.sizes))
            contents = self._contents(self.rng, self.sizes[name])
            script.add(f"arrays[{name!r}].from_numpy(np.array({contents}, np.int32))", model.Store(name, contents))
        elif self.pair and chance < 0.6:
            self.values.reverse()
            if not self.has_arrays:
                self.objects[-2:] = reversed(self.objects[-2:])
            script.add(self.pair.swap.format(x=end))
        elif self.leaf.edit and not self.pair and chance < 0.6:
            self.values = [self.rng.choice(self.leaf.values)]
            script.add(self.leaf.edit.format(x=end, k=self.values[0]))
        else:
            depths = [0, *(depth for depth, (_, step) in enumerate(self.containers, 1) if step.put)]
            self._replace(script, self.rng.choice([*depths, depths[-1]]), self.rng)

    def _path(self, depth):
        path = self.root.get.format(n=self.number)
        for _, step in self.containers[:depth]:
            path = step.get.format(x=path)
        return path

    def _replace(self, script, depth, rng):
        """Makes new leaves, and new containers for them from this depth on."""
        self.values = []
        made = [self._new_leaf(script, name, rng) for name in ("a", "b")[: 2 if self.pair else 1]]
        value = self.pair.make.format(n=self.number, v=made[0], w=made[1]) if self.pair else made[0]
        for n, step in reversed(self.containers[depth:]):
            value = step.make.format(n=n, v=value)
        put = self.containers[depth - 1][1].put if depth else self.root.put
        script.add(put.format(x=self._path(max(depth - 1, 0)), n=self.number, v=value))

        parts = [step for _, step in self.containers[depth:]] + ([self.pair] if self.pair else [])
        keys = [part.keyed for part in parts] + ([] if self.has_arrays else [self.leaf.keyed] * len(made))
        self.objects[depth:] = [(keyed, next(self._serials)) for keyed in keys]

    def _new_leaf(self, script, suffix, rng):
        """Adds one to `values`, and returns its name in the script."""
        if not self.has_arrays:
            self.values.append(script.random_seed if self.is_option else rng.choice(self.leaf.values))
            script.add(self.leaf.make.format(n=f"{self.number}{suffix}", k=self.values[-1]))
            return f"leaf{self.number}{suffix}"
        idle = sorted(set(self.sizes) - set(self.values))
        if idle and rng.random() < 0.4:
            name = rng.choice(idle)
        else:
            name = f"a{self.number}_{len(self.sizes)}"
            self.sizes[name] = rng.choice([2, 2, 2, 3])
            contents = self._contents(self.rng, self.sizes[name])
            script.add(f"array({name!r}, {rng.choice(self.array_makers)}, {contents})", model.Store(name, contents))
        self.values.append(name)
        return f"arrays[{name!r}]"

    @staticmethod
    def _contents(rng, size):
        return tuple(rng.randint(1, 9) for _ in range(size))
