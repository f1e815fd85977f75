PYTHON ?= python3
VENV ?= .venv
SLOW ?= slow
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests start Python many times, and each start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install dev demo test test-slow recording lint

install: $(VENV)/.installed
dev: $(VENV)/.installed-dev

demo: install
	$(BIN)/auditor demo --out out/demo

# Each worker has a core of its own, so more threads would only wait for each other.
test: dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# The full demo and its twin from an empty cache, and the other tests that take a minute or more.
test-slow: dev
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -m $(SLOW)

# Run it when the scorer, its prompts, the vocabulary or the tests' pictures change.
recording: dev
	$(BIN)/pytest --record

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev]"
	@touch $@ $(VENV)/.installed
