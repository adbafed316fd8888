PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-long test-cluster lint bench fuzz

demo: $(VENV)/installed
	$(BIN)/treadle demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 4

test-long: $(VENV)/installed-dev
	$(BIN)/pytest -n 3 tests/long

test-cluster: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 tests/cluster

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An ordinary install with compiled bytecode, as users have. `make bench ROWS=--help` lists the rows.
BENCH_VENV ?= .cache/bench
bench: $(BENCH_VENV)/installed
	$(BENCH_VENV)/bin/pip install --quiet --no-deps --force-reinstall .
	$(BENCH_VENV)/bin/python benchmarks $(ROWS)

$(BENCH_VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet '.[cluster]'
	touch $@

FUZZ ?= plans reports lists words streams
FUZZ_SECONDS ?= 600
fuzz: $(VENV)/installed
	$(BIN)/pip install --quiet atheris
	for target in $(FUZZ); do $(BIN)/python fuzz/drive.py $$target $(FUZZ_SECONDS) || exit; done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
