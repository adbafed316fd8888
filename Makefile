PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-long test-cluster lint bench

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

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
