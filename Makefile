VENV := .venv
PYTHON := $(VENV)/bin/python
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH):$(CURDIR)/.tools/bin
export MITR_CALENDARS := none

.PHONY: demo test lint bench dist

demo:
	@scripts/need build
	@cargo build --locked
	@target/debug/mitr demo

test:
	scripts/need test
	$(MAKE) $(VENV)/installed
	cargo test --locked --workspace
	scripts/test-z3-wheel $(PYTHON)
	cargo build --locked
	$(PYTHON) -m pytest

lint: $(VENV)/installed
	cargo fmt --all --check
	rustfmt --check --edition 2024 bench/cedar/src/main.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

bench:
	scripts/need bench
	$(MAKE) $(VENV)/installed
	cargo build --locked --release --workspace --bins --examples
	$(PYTHON) bench/compare.py
	target/release/examples/gate_speed
	target/release/examples/proof_speed
	cargo run --release --manifest-path bench/cedar/Cargo.toml

dist:
	scripts/need dist
	cargo build --locked --release --bin mitr
	scripts/dist target/release/mitr dist

$(VENV)/installed: requirements-dev.txt
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@
