"""Private module paths of earlier releases that still have to resolve, because pickles or programs name them.

Each is entered in `sys.modules` as a second name for the module that now has its contents. The paths under
`quadrants._containers` that pickles name have not moved.
"""

import sys

from quadrants import _define
from quadrants._base import enums, errors, logging
from quadrants._define import decorators, pickling, source
from quadrants._scalars import dtypes
from quadrants._values import annotations, matrix, matrix_type, struct

MOVED = {
    # In the pickles of values, types and errors.
    "quadrants._dtypes": dtypes,
    "quadrants._errors": errors,
    "quadrants._matrix": matrix,
    "quadrants._matrix_type": matrix_type,
    "quadrants._struct": struct,
    # In those of kernels and funcs.
    "quadrants._annotations": annotations,
    "quadrants._compiler": _define,
    "quadrants._compiler.decorators": decorators,
    "quadrants._compiler.pickling": pickling,
    "quadrants._compiler.source": source,
    "quadrants._enums": enums,
    # Genesis replaces its loggers.
    "quadrants._logging": logging,
}
sys.modules.update(MOVED)
