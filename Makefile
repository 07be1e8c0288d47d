PYTHON ?= python3
BIN := .venv/bin
# The tables to benchmark on: any files that `fastsim convert` reads.
VECTORS ?= hf://sentence-transformers/all-MiniLM-L6-v2

.PHONY: demo test lint docs wheel-check wheels-check test-emulated bench

demo: .venv/installed
	$(BIN)/fastsim demo $(FILE)

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site
	@echo "Open site/index.html"

wheel-check: .venv/dev-installed
	$(BIN)/python .ci/check_install.py

# Every required dependency has a wheel wherever fastsim is meant to install.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-apple-darwin windows
wheels-check: .venv/dev-installed
	for version in 3.11 3.12 3.13 3.14; do \
	  for platform in $(PLATFORMS); do \
	    [ $$version-$$platform != 3.14-x86_64-apple-darwin ] || continue; \
	    $(BIN)/uv pip compile pyproject.toml --quiet --system-certs --only-binary :all: \
	      --python-version $$version --python-platform $$platform >/dev/null || exit 1; \
	  done; \
	done

# EMULATED starts another platform's Python with the dependencies and pytest, as under Wine or QEMU.
test-emulated:
	PYTHONPATH=.:store $(or $(EMULATED),$(error Set EMULATED)) -m pytest -p no:cacheprovider $(ARGS)

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks $(addprefix --vectors=,$(VECTORS)) $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
