"""The kinds of derived kernel and of array. Each value is the name of the shadow array that goes with it."""

import enum


class AutodiffMode(enum.Enum):
    """What a launch runs: the kernel, the kernel with a check of its accesses or with tangents, or its gradient."""

    NONE = None
    VALIDATION = "marks"
    FORWARD = "dual"
    REVERSE = "grad"


class SNodeGradType(enum.Enum):
    """What a field holds: values, or their gradients, their tangents, or the marks of validation."""

    PRIMAL = None
    ADJOINT = "grad"
    DUAL = "dual"
    ADJOINT_CHECKBIT = "marks"
