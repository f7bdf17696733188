"""Running one program on the CPU and on the Python backend."""

import numpy as np

import quadrants as qd


def flattened(result):
    """The result as a list of NumPy arrays."""
    if isinstance(result, qd.Struct):
        result = result.to_dict()
    elif hasattr(result, "to_numpy"):
        result = result.to_numpy()
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, (tuple, list)):
        return [array for part in result for array in flattened(part)]
    return [np.array(result)]


def compare(run, **options):
    """Check that `run` returns the same types and numbers on both."""
    results = []
    for arch in (qd.cpu, qd.python):
        qd.init(arch, enable_fallback=False, fast_math=False, **options)
        results.append(flattened(run()))
    assert results[0]
    for number, (compiled, interpreted) in enumerate(zip(*results, strict=True)):
        assert (interpreted.dtype, interpreted.shape) == (compiled.dtype, compiled.shape), number
        if compiled.dtype.kind == "f":
            np.testing.assert_allclose(interpreted, compiled, rtol=2e-5, atol=2e-6, err_msg=f"result {number}")
        else:
            np.testing.assert_array_equal(interpreted, compiled, err_msg=f"result {number}")
