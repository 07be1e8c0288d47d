PYTHON ?= python3
BIN := .venv/bin
# The tables to benchmark on: any files that `fastsim convert` reads.
VECTORS ?= hf://sentence-transformers/all-MiniLM-L6-v2

.PHONY: demo test lint wheel-check bench

demo: .venv/installed
	$(BIN)/fastsim demo $(FILE)

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/dev-installed
	$(BIN)/python .ci/check_install.py

bench: .venv/dev-installed
	$(BIN)/pytest benchmarks --benchmark-quiet $(addprefix --vectors=,$(VECTORS)) $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
