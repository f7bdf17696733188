# Every target installs what it needs: system packages with apt, and Python packages into .venv.

export PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test lint build wheel toolchain
.NOTPARALLEL:

demo: build .venv/demo.installed
	python python/examples/fluid.py fluid.gif

test: lint
	cargo test --release --workspace
	lit --verbose lit-tests
	pytest

lint: build .venv/demo.installed .venv/test.installed
	cargo fmt --all --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	ruff check
	ruff format --check
	mypy

build: toolchain .venv/build.installed
	maturin develop --release

wheel: toolchain .venv/build.installed
	maturin build --release --out dist

toolchain:
	@python/packaging/toolchain install

# Dependency groups need a recent pip.
.venv/bin/python: | toolchain
	$(PYTHON) -m venv .venv
	$@ -m pip install --quiet --upgrade pip

.venv/%.installed: pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
