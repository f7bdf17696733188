# Every target installs what it needs: system packages with apt, and Python packages into .venv.

export PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test test-all test-vulkan test-stand-ins test-memory test-arm gpu-check bench site lint build wheel toolchain
.NOTPARALLEL:

demo: build .venv/demo.installed
	python python/examples/fluid.py fluid.gif

test: lint site test-vulkan test-stand-ins
	dpkg -s cmake xvfb xdotool >/dev/null 2>&1 || python/packaging/toolchain add cmake xvfb xdotool
	cargo test --release --workspace
	lit --verbose lit-tests
	pytest --numprocesses=2

# Lavapipe runs Vulkan on the CPU, with a lane for each 32 bits of its vectors. With 16 lanes it crashes on some
# 64-bit operations, as docs/gpu.md says.
VULKAN := python/packaging/lavapipe .venv/lavapipe
SIXTEEN_LANES := (test_simt and not (cholesky and double)) or (test_algorithms and not dtype1-64)
VULKAN_SAMPLE := $(patsubst %,python/tests/test_%.py,gpu spirv simt debug print atomics graphs checkpoints sharing quantised scenes determinism clock)

test-vulkan: build .venv/test.installed
	$(VULKAN) pytest --arch=vulkan $(VULKAN_SAMPLE)

# The stand-in drivers interpret PTX, once ptxas has accepted it, and AMD's machine code.
STAND_IN := runtime/stand-ins/run
STAND_IN_SAMPLE := $(patsubst %,python/tests/test_%.py,simt debug print graphs streams teams wide_accesses checkpoints sharing clock) -k "not cholesky"

test-stand-ins: build .venv/test.installed .venv/nvidia.installed
	dpkg -s lld-22 rocm-device-libs >/dev/null 2>&1 || python/packaging/toolchain add lld-22 rocm-device-libs
	cargo build --release --workspace
	$(STAND_IN) sm_90 pytest --arch=cuda $(STAND_IN_SAMPLE)
	$(STAND_IN) gfx90a pytest --arch=amdgpu $(STAND_IN_SAMPLE)

# Without fair scheduling, a worker that spins can keep every other thread from running.
VALGRIND := valgrind --quiet --error-exitcode=1 --leak-check=full --show-leak-kinds=definite \
	--errors-for-leak-kinds=definite --fair-sched=yes

test-memory: build
	command -v valgrind >/dev/null || python/packaging/toolchain add valgrind
	cargo test --release --workspace --tests --config 'target."cfg(all())".runner = "$(VALGRIND)"'

RANDOM_KERNELS := env PYTHONPATH=python/tests python -m random_kernels --jobs $(shell nproc)

# Exported libraries for aarch64 run under qemu. Their runtime takes a Rust compiler that has that target.
ARM_TOOLS := cmake gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
# A standard library works only with the compiler of its own version.
ARM_RUST := rust==1.94.0 rust-std-aarch64-unknown-linux-gnu==1.94.0

test-arm: toolchain .venv/build.installed .venv/test.installed
	dpkg -s $(ARM_TOOLS) >/dev/null 2>&1 || python/packaging/toolchain add $(ARM_TOOLS)
	test -d .venv/rust || python python/packaging/conda_forge.py .venv/rust $(ARM_RUST)
	QD_EXPORT_RUSTC=$(CURDIR)/.venv/rust/bin/rustc maturin develop --release
	QD_TEST_EXPORT_TARGET=aarch64 pytest python/tests/test_export.py
	$(RANDOM_KERNELS) 0 1000 --on aarch64
	python python/tests/exported_benchmarks.py aarch64

test-all: test test-memory test-arm
	$(RANDOM_KERNELS) 180 5000 --on plain scalar vector quick
	$(RANDOM_KERNELS) 80 5000 --family loops --on vector serial quick
	$(RANDOM_KERNELS) 40 5000 --family python --on scalar vector
	$(RANDOM_KERNELS) 30 5000 --family rounded --on vector scalar serial
	env PYTHONPATH=python/tests python -m random_programs --jobs $(shell nproc) 204 5000
	python python/tests/random_simulations.py 3 200
	$(VULKAN) $(RANDOM_KERNELS) 180 1000 --on checked vulkan
	$(VULKAN) $(RANDOM_KERNELS) 30 1000 --family rounded --on vector vulkan
	$(VULKAN) pytest --numprocesses=2 --arch=vulkan
	LP_NATIVE_VECTOR_WIDTH=128 $(VULKAN) pytest --numprocesses=2 --arch=vulkan -k "test_simt or test_algorithms or test_gpu"
	LP_NATIVE_VECTOR_WIDTH=512 $(VULKAN) pytest --numprocesses=2 --arch=vulkan -k "$(SIXTEEN_LANES)"
	QD_ARCH=cuda $(STAND_IN) sm_90 python python/tests/random_rows.py 12 500
	for chip in sm_70 sm_90 sm_120; do $(STAND_IN) $$chip pytest --numprocesses=2 --arch=cuda || exit 1; done
	for chip in gfx90a gfx1100; do $(STAND_IN) $$chip pytest --numprocesses=2 --arch=amdgpu || exit 1; done

gpu-check: toolchain .venv/wheel.installed .venv/nvidia.installed
	rm -f dist/*-cp312-*.whl
	python/packaging/wheels 3.12
	python/gpu_check/bundle dist/*-cp312-*.whl dist/gpu-check.tar.xz

# The reference has our package's name, so it gets an environment of its own.
bench: build .venv/test.installed .venv/peers/installed
	python python/benchmarks/compare.py --peer .venv/peers/bin/python --json target/benchmarks.json
	python python/benchmarks/chart.py target/benchmarks.json target/benchmarks.png
	python python/benchmarks/growth.py

.venv/peers/installed: | .venv/bin/python
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet quadrants==1.3.3 numba
	touch $@

site: build .venv/site.installed
	sphinx-build --quiet --fail-on-warning docs target/site

lint: build .venv/demo.installed .venv/test.installed
	cargo fmt --all --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	ruff check
	ruff format --check
	mypy
	pyright
	lint-imports --no-cache

build: toolchain .venv/build.installed
	maturin develop --release

wheel: toolchain .venv/wheel.installed
	python/packaging/wheels $(VERSIONS)

toolchain:
	@python/packaging/toolchain install

# Dependency groups need a recent pip.
.venv/bin/python: | toolchain
	$(PYTHON) -m venv .venv
	$@ -m pip install --quiet --upgrade pip

.venv/%.installed: pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --group $*
	touch $@
