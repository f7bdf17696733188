"""The decorators that define kernels and funcs, and what they keep: source text, scopes and annotations."""

from quadrants._define.decorators import Func, data_oriented, func, kernel, pyfunc, real_func

__all__ = ["Func", "data_oriented", "func", "kernel", "pyfunc", "real_func"]
