VENV := .venv
PYTHON := $(VENV)/bin/python
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH):$(CURDIR)/.tools/bin
export MITR_CALENDARS := none
# A Rust test that reads MITR_TESTDATA is marked as ignored.
WITH_DATA := $(if $(MITR_TESTDATA),--include-ignored)
WORKERS := 3
FUZZ_SECONDS := 600
OPTIMISE := scripts/optimise

.PHONY: demo test lint typescript archive kubernetes fuzz simulate bench dist

demo:
	@scripts/need build
	@cargo build --locked
	@target/debug/mitr demo

# Every cargo command here selects the same features, so nothing is built twice.
test:
	scripts/need test
	$(MAKE) $(VENV)/installed & cargo build --locked --workspace --all-targets && wait $$!
	cargo test --locked --workspace -- $(WITH_DATA)
	scripts/test-z3-wheel $(PYTHON) $(WITH_DATA)
	$(PYTHON) -m pytest --numprocesses $(WORKERS)

lint:
	scripts/need lint
	$(MAKE) $(VENV)/installed
	cargo fmt --all --check
	rustfmt --check --edition 2024 bench/cedar/src/main.rs
	cargo clippy --locked --workspace --all-targets --features mitr-fuzz/targets -- -D warnings
	cargo deny --locked check licenses sources
	actionlint .github/workflows/ci.yml
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

fuzz:
	scripts/need fuzz
	$(MAKE) $(VENV)/installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check atheris==3.0.0
	scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

simulate:
	scripts/need build
	MITR_RUNS=$${MITR_RUNS:-500} cargo test --locked --release --package mitr-sim invariants_hold -- --nocapture

# `make test` runs the same on Node alone, unless Deno is installed.
typescript:
	scripts/need typescript
	$(MAKE) $(VENV)/installed
	cargo build --locked --workspace --all-targets
	$(PYTHON) -m pytest tests/adapters/test_sdks.py

# `make test` kills the leader at two of the six steps of writing a segment.
archive:
	scripts/need test
	$(MAKE) $(VENV)/installed
	cargo build --locked --workspace --all-targets
	MITR_EVERY_STEP=1 $(PYTHON) -m pytest tests/test_archive_s3.py

kubernetes:
	scripts/need kubernetes
	$(MAKE) $(VENV)/installed
	cargo build --locked --workspace --all-targets
	$(PYTHON) -m pytest tests/kubernetes/chart.py

bench:
	scripts/need bench
	$(MAKE) $(VENV)/installed
	$(OPTIMISE) --workspace --bins --examples
	$(PYTHON) bench/compare.py
	$(PYTHON) bench/features.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/hook.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/mcp.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/neighbours.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/large_state.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/changes.py
	PYTHONPATH=tests MITR_BIN=target/dist/mitr $(PYTHON) bench/archive.py
	target/dist/examples/gate_speed
	target/dist/examples/proof_speed
	target/dist/examples/shell_speed
	cargo run --release --manifest-path bench/cedar/Cargo.toml

dist:
	scripts/need dist
	$(OPTIMISE) --bin mitr
	scripts/dist target/dist/mitr dist

$(VENV)/installed: requirements-dev.txt
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@
