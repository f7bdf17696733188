"""`qd.math` and the elementwise functions, against NumPy and plain Python."""

import math

import numpy as np
import pytest

import quadrants as qd
from quadrants import math as qm


def test_host_functions_give_python_numbers() -> None:
    assert [qd.raw_div(-7, 2), qd.raw_mod(-7, 2), qd.max(2**63 + 1, -1, 3), qd.floor(-0.5, int)] == [
        -3,
        -1,
        2**63 + 1,
        -1,
    ]
    assert type(qd.sqrt(4)) is float
    assert qd.select(qd.Vector([0, 2]), 1, qd.Vector([5, 6])).to_list() == [5, 1]
    assert qm.clamp(qd.Vector([-3, 1, 9]), 0, 2).to_list() == [0, 1, 2]


def test_common_functions() -> None:
    x = np.array([-2.75, -0.5, 0.0, 0.4, 1.0, 7.25], np.float32)
    out = np.zeros((len(x), 9), np.float32)

    @qd.kernel
    def run(xs: qd.types.NDArray, out: qd.types.NDArray[qd.types.vector(9, qd.f32), 1]):
        for i in xs:
            x = xs[i]
            out[i] = [
                qm.sign(x),
                qm.fract(x),
                qm.mod(x, 2),
                qm.step(0, x),
                qm.smoothstep(-1, 1, x),
                qm.mix(2, 6, x),
                qm.log2(x + 3),
                qm.degrees(x),
                qm.radians(x),
            ]

    run(x, out)
    t = np.clip((x + 1) / 2, 0, 1)
    expected = [
        np.sign(x),
        x % 1,
        x % 2,
        x >= 0,
        3 * t**2 - 2 * t**3,
        2 + 4 * x,
        np.log2(x + 3),
        np.degrees(x),
        np.radians(x),
    ]
    np.testing.assert_allclose(out.T, expected, rtol=1e-6, atol=1e-6)


def test_special_values_and_frexp() -> None:
    x = np.array([0.0, -0.3, 1e300, 2.0**-1000, math.inf, -math.inf, math.nan])
    out = np.zeros((len(x), 4))

    @qd.kernel
    def run(xs: qd.types.NDArray, out: qd.types.NDArray):
        for i in xs:
            fraction, exponent = qd.frexp(xs[i])
            out[i, 0], out[i, 1] = fraction, exponent
            out[i, 2], out[i, 3] = qm.isnan(xs[i]), qm.isinf(xs[i])

    run(x, out)
    np.testing.assert_array_equal(out, [[*math.frexp(v), math.isnan(v), math.isinf(v)] for v in x])


def test_complex_functions() -> None:
    z = np.array([1.5 + 2j, -3 + 0.5j, -0.25 - 4j, 2 - 1e-4j, -9 + 0j], np.complex64)
    w = 0.5 - 2j
    out = np.zeros((len(z), 7), np.complex64)

    @qd.kernel
    def run(zs: qd.types.NDArray[qm.vec2, 1], w: qm.vec2, out: qd.types.NDArray[qm.vec2, 2]):
        for i in zs:
            z = zs[i]
            out[i, 0], out[i, 1], out[i, 2] = qm.cmul(z, w), qm.cdiv(z, w), qm.cinv(z)
            out[i, 3], out[i, 4], out[i, 5], out[i, 6] = qm.csqrt(z), qm.cexp(z), qm.clog(z), qm.cpow(z, 2.5)

    run(z.view(np.float32).reshape(-1, 2), qm.vec2(w.real, w.imag), out.view(np.float32).reshape(-1, 7, 2))
    np.testing.assert_allclose(out.T, [z * w, z / w, 1 / z, np.sqrt(z), np.exp(z), np.log(z), z**2.5], rtol=1e-5)


def test_rotations_agree_with_each_other() -> None:
    x, y, z = (qd.Vector.unit(3, axis, float) for axis in range(3))
    quarter_turn = qm.rot_by_axis(3 * z, math.pi / 2)
    np.testing.assert_allclose(qd.Vector([1, 0, 0, 1]) @ quarter_turn, [0, 1, 0, 1], atol=1e-15)
    composed = qm.rot_by_axis(z, 0.9) @ qm.rot_by_axis(x, -0.4) @ qm.rot_by_axis(y, 2.0)
    np.testing.assert_allclose(qm.rot_yaw_pitch_roll(2.0, -0.4, 0.9), composed, atol=1e-15)
    np.testing.assert_allclose(qm.rotation3d(-0.4, 0.9, 2.0), composed, atol=1e-15)
    np.testing.assert_allclose(qm.rotation2d(0.7) @ qm.vdir(0.5), qm.vdir(1.2))
    assert (qm.translate(1, 2, 3) @ qm.scale(2, 3, 4) @ qm.vec4(1)).to_list() == [3, 5, 7, 1]


def test_refraction_obeys_snells_law() -> None:
    incoming, normal = qd.Vector([0.8, -0.6]), qd.Vector([0.0, 1.0])
    np.testing.assert_allclose(qm.refract(incoming, normal, 0.75), [0.6, -0.8])
    np.testing.assert_allclose(qm.reflect(incoming, normal), [0.8, 0.6])
    assert qm.refract(incoming, normal, 1.5).to_list() == [0, 0]


def nth_set_bit(mask: int, base: int, offset: int) -> int:
    scan = range(base, 32) if offset > 0 else range(base, -1, -1) if offset < 0 else [base]
    hits = [bit for bit in scan if mask >> bit & 1]
    wanted = max(abs(offset), 1)
    return hits[wanted - 1] if wanted <= len(hits) else 2**32 - 1


def test_bit_functions() -> None:
    masks = [0, 1, 2**31, 2**32 - 1, 0x40A10060]
    cases = [(mask, base, offset) for mask in masks for base in (0, 6, 31) for offset in (-32, -2, -1, 0, 1, 3, 32)]
    out = np.zeros((len(cases), 4), np.int64)

    @qd.kernel
    def run(cases: qd.types.NDArray, out: qd.types.NDArray):
        for i in range(cases.shape[0]):
            mask = qd.u32(cases[i, 0])
            out[i, 0], out[i, 1], out[i, 2] = qm.popcnt(mask), qm.clz(mask), qm.ffs(mask)
            out[i, 3] = qm.fns(mask, qd.u32(cases[i, 1]), qd.i32(cases[i, 2]))

    run(np.array(cases, np.int64), out)
    assert out.tolist() == [
        [mask.bit_count(), 32 - mask.bit_length(), (mask & -mask).bit_length(), nth_set_bit(mask, base, offset)]
        for mask, base, offset in cases
    ]


def test_randn_has_normal_moments() -> None:
    samples = np.zeros(200_000, np.float32)

    @qd.kernel
    def draw(samples: qd.types.NDArray):
        for i in samples:
            samples[i] = qd.randn()

    draw(samples)
    assert [np.mean(samples**power) for power in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.02, rel=0.04)
