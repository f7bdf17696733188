"""Starting the runtime, its options, and the scalar types."""

import copy
import pickle

import numpy as np
import pytest

import quadrants as qd
from quadrants.lang import impl, util


def test_float_and_int_follow_the_defaults() -> None:
    qd.init(arch=qd.cpu, default_fp=qd.f64, default_ip=qd.i64)
    assert qd.field(float, 1).dtype is qd.f64
    assert qd.ndarray(int, 1).dtype is qd.i64
    assert (qd.math.vec2.dtype, qd.math.uvec2.dtype) == (qd.f64, qd.u64)
    qd.init(arch=qd.cpu)
    assert qd.math.vec2.dtype is qd.f32


def test_arguments_override_variables(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("QD_DEBUG", "1")
    monkeypatch.setenv("QD_RANDOM_SEED", "7")
    monkeypatch.setenv("QD_DEFAULT_FP", "64")
    qd.init(arch=qd.cpu, random_seed=9, cfg_optimization=False)
    assert (qd.cfg.debug, qd.cfg.check_out_of_bound, qd.cfg.random_seed) == (True, True, 9)
    assert qd.cfg.default_fp is qd.f64
    assert vars(qd.cfg)["cfg_optimization"] is False


def test_malformed_variable_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("QD_FAST_MATH", "perhaps")
    with pytest.raises(ValueError, match="QD_FAST_MATH"):
        qd.init(arch=qd.cpu)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fastmath": True}, KeyError, "did you mean fast_math"),
        ({"debug": "no"}, TypeError, "debug"),
        ({"default_fp": qd.i32}, ValueError, "default_fp"),
        ({"cpu_max_num_threads": 0}, ValueError, "at least 1"),
        ({"log_level": "loud"}, ValueError, "loud"),
        ({"arch": "cpu"}, TypeError, "qd.cpu"),
        ({"arch": [], "require_version": "9.1"}, RuntimeError, "version"),
    ],
)
def test_refused_init_keeps_existing_data(options: dict, error: type[Exception], message: str) -> None:
    x = qd.field(qd.i32, 2)
    x[1] = 41
    with pytest.raises(error, match=message):
        qd.init(**options)
    assert x[1] == 41


def test_missing_arch_follows_enable_fallback(capsys: pytest.CaptureFixture[str]) -> None:
    foreign = qd.arm64 if qd.cpu is qd.x64 else qd.x64
    with pytest.raises(RuntimeError, match="not supported"):
        qd.init(arch=foreign, enable_fallback=False)
    qd.init(arch=foreign)
    assert impl.current_cfg().arch is qd.cpu
    assert "using the CPU" in capsys.readouterr().err


def test_storage_needs_a_started_runtime() -> None:
    used, unused = qd.field(qd.f32, 2), qd.field(qd.f32, 2)
    qd.reset()
    with pytest.raises(RuntimeError, match=r"qd\.init"):
        qd.ndarray(qd.f32, 2)
    qd.init(arch=qd.cpu)
    for stale in (used, unused):
        with pytest.raises(RuntimeError, match="reset"):
            stale[0]


def test_materialize_can_be_wrapped_on_the_class(monkeypatch: pytest.MonkeyPatch) -> None:
    x = qd.field(qd.i32, 3)
    original, constants = impl.PyQuadrants.materialize, [(x, 6)]

    def fill_constants(runtime: impl.PyQuadrants) -> None:
        original(runtime)
        while constants:
            field, value = constants.pop()
            field.fill(value)

    monkeypatch.setattr(impl.PyQuadrants, "materialize", fill_constants)
    assert x.to_numpy().tolist() == [6, 6, 6]


@pytest.mark.parametrize("name", ["f16", "f32", "f64", "i8", "i16", "i32", "i64", "u1", "u8", "u16", "u32", "u64"])
def test_scalar_types_are_singletons(name: str) -> None:
    dtype = getattr(qd, name)
    assert str(dtype) == name
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
    assert util.to_quadrants_type(np.dtype(util.to_numpy_type(dtype))) is dtype


def test_host_conversion() -> None:
    assert [qd.u8(259), qd.i8(200), qd.i32(-2.9), qd.u8(1e9), qd.u1(-3)] == [3, -56, -2, 255, 1]
    assert qd.cast(0.1, qd.f32) == float(np.float32(0.1))


def test_missing_features_say_so() -> None:
    for use in (qd.Mesh, qd.mesh_local):
        with pytest.raises(NotImplementedError, match="not supported yet"):
            use()


def test_arch_argument_overrides_its_variable(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("QD_ARCH", "metal")
    qd.init(arch=qd.cpu, enable_fallback=False)
    with pytest.raises(RuntimeError, match="metal"):
        qd.init(enable_fallback=False)
