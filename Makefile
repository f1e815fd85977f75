PYTHON ?= python3
VENV ?= .venv
SLOW ?= slow
# Where torch comes from, if not from PyPI. The README has the address of the small CPU build.
TORCH_INDEX ?=
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt
# The tests start Python many times, and each start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install dev demo test test-slow recording vectors lint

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

# Run it when the default scorer, its prompts or the vocabulary change.
vectors: dev
	$(BIN)/python -m tests.shipped_vectors

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Before 25.1, pip is silent for the minutes that it takes to unpack torch.
define install
	@echo "Installing into $(VENV). The first time takes minutes; the README says how to download less."
	$(PIP) --quiet "pip>=25.1"
	$(if $(TORCH_INDEX),$(PIP) --no-deps --index-url $(TORCH_INDEX) torch torchvision)
	$(PIP) --editable $(1)
endef

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,.)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,".[dev]")
	@touch $@ $(VENV)/.installed
