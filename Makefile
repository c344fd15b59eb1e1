PYTHON ?= python3
BENCH_DIR ?= $(patsubst %/,%,$(or $(TMPDIR),/tmp))/quadrat-bench
# TorchGeo needs Python 3.12 or later.
PYTHONS := $(PYTHON) python3.12 python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/*/bin/python)
BENCH_PYTHON ?= $(shell for python in $(PYTHONS); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	&& echo $$python && break; done)

CARGO := . target/env.sh && cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
QUADRAT := $(TARGET)/release/quadrat
EXTENSION := $(TARGET)/debug/libquadrat_python.$(if $(filter Darwin,$(shell uname)),dylib,so)
DEMO := target/demo
SAMPLE := --config data/quadrat.toml
VENV := target/venv
BENCH_VENV := $(BENCH_DIR)/venv
TYPED_PYTHON := benches examples python/quadrat scripts
RUST_EXAMPLE := examples/train-rust/Cargo.toml

# The interpreter that loads the extension supplies libpython.
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: help setup build demo test lint bench fuzz wheel soak bench-package

help:
	@echo "make demo    split and sample the rasters in data/"
	@echo "make test    run every test"
	@echo "make lint    check formatting, lints and types"
	@echo "make bench   time quadrat beside other loaders (options: BENCH_ARGS=--help)"
	@echo "make fuzz    feed every parser damaged input for ten minutes (or FUZZ_SECONDS)"
	@echo "make soak    watch memory over long runs (options: SOAK_ARGS=--help)"
	@echo "make build   build $(QUADRAT)"
	@echo "make wheel   build a wheel that carries its own GDAL, into dist/"
	@echo "make setup   install what the build needs; the others do this first"

setup:
	@scripts/setup.sh

# With the workspace's features, `pip install .` finds every dependency compiled.
build: setup
	$(CARGO) build --release --locked --workspace --bin quadrat

demo: build
	@mkdir -p $(DEMO)
	$(QUADRAT) info $(SAMPLE)
	$(QUADRAT) split $(SAMPLE) --size 64 -o $(DEMO)/split.geojson --map $(DEMO)/split.png --force
	$(QUADRAT) sample $(SAMPLE) --split $(DEMO)/split.geojson --part train --size 64 --count 16 \
		-o $(DEMO)/chips --preview $(DEMO)/preview.png --force
	@echo
	@echo "Map of the split:       $(DEMO)/split.png"
	@echo "Preview of the samples: $(DEMO)/preview.png"

# conda's PROJ would download datum grids.
test: export PROJ_NETWORK := OFF
test: setup $(VENV)/.installed
	scripts/test-servers.sh
	$(CARGO) build --locked --workspace
	. target/env.sh && QUADRAT_PYTHON=$(abspath $(VENV))/bin/python scripts/test-rust.sh
	install $(EXTENSION) python/quadrat/_core.abi3.so
	$(VENV)/bin/python -m pytest -q -rfEs

lint: setup $(VENV)/.installed
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path $(RUST_EXAMPLE) --check
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --manifest-path $(RUST_EXAMPLE) --target-dir $(TARGET) -- -D warnings
	$(CARGO) clippy --locked --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) -- -D warnings
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict $(TYPED_PYTHON)

bench: bench-package
	BENCH_DIR=$(BENCH_DIR) $(BENCH_VENV)/bin/python benches/run.py $(BENCH_ARGS)

fuzz: build $(VENV)/.installed
	$(VENV)/bin/python fuzz/seeds.py $(QUADRAT)
	. target/env.sh && fuzz/run.sh

wheel:
	PYTHON=$(PYTHON) scripts/wheel/build.sh

soak: bench-package
	BENCH_DIR=$(BENCH_DIR) $(BENCH_VENV)/bin/python benches/soak.py $(SOAK_ARGS)

bench-package: build $(BENCH_VENV)/.installed
	. target/env.sh && $(BENCH_VENV)/bin/pip install --quiet --force-reinstall --no-deps .

# uv unpacks PyTorch minutes sooner, but knows nothing of pip's configuration.
$(VENV)/.installed: python/requirements-dev.txt python/requirements-terratorch.txt scripts/lint-requirements.txt
	$(or $(BENCH_PYTHON),$(PYTHON)) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python -r $< \
		|| $(@D)/bin/python -m pip install --quiet -r $<
	$(if $(BENCH_PYTHON),$(@D)/bin/python -m pip install --quiet --upgrade --no-deps \
		--target $(@D)/terratorch -r python/requirements-terratorch.txt)
	@touch $@

$(BENCH_VENV)/bin/pip:
	@test -n "$(BENCH_PYTHON)" || { echo "error: set BENCH_PYTHON to Python 3.12 or later" >&2; exit 1; }
	$(BENCH_PYTHON) -m venv $(BENCH_VENV)

$(BENCH_VENV)/.installed: benches/requirements.txt | $(BENCH_VENV)/bin/pip
	$(@D)/bin/pip install -r $<
	@touch $@
