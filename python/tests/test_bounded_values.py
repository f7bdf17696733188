"""Compile-time values, struct types and elements of NumPy arrays cannot be made absurdly large."""

import numpy as np
import pytest

import quadrants as qd


@pytest.mark.parametrize("expression", ["qd.Vector([0] * 10**11)", "10**11 * (a,)", "3 ** 10**11", "1 << 10**12"])
def test_an_operator_refuses_a_vast_result(run_cell, expression):
    run = run_cell(f"@qd.kernel\ndef run(a: int):\n    m = {expression}\n")["run"]
    with pytest.raises(qd.QuadrantsCompilationError, match=r"(?s)line 3.*1,048,576"):
        run(1)


def test_large_operands_with_a_small_result():
    @qd.kernel
    def run() -> int:
        return (-1) ** (10**11 + 1) + (0 << 10**12) + len([] * 10**11) + (2**500 >> 497)

    assert run() == 7


def test_a_struct_type_that_doubles():
    member = qd.f32
    for _ in range(20):
        member = qd.types.struct(left=member, right=member)
    with pytest.raises(ValueError, match="entries"):
        qd.types.struct(left=member, right=member)


def test_an_element_whose_shape_is_left_open():
    @qd.kernel
    def total(x: qd.types.ndarray(qd.types.matrix(None, None, qd.f32))) -> float:
        return x[0].sum()

    with pytest.raises(ValueError, match="entries"):
        total(np.broadcast_to(np.float32(0), (1, 10**5, 10**5)))
