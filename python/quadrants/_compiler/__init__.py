"""The decorators, and the Python half of the compiler. `bridge` lists what the native half uses."""

from quadrants._compiler.decorators import Func, data_oriented, func, kernel, pyfunc, real_func

__all__ = ["Func", "data_oriented", "func", "kernel", "pyfunc", "real_func"]
