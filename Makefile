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

bench: $(VENV)/installed
	$(BIN)/python benchmarks/speed.py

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
