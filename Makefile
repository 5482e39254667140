PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench test-install

# The main job, on a small synthetic table.
demo: $(VENV)/.has-examples
	mkdir -p output
	$(BIN)/fitline fit examples/houses.csv --target price --model output/houses.json --report output/houses.html

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SUITES="exact forms" runs only those.
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(SUITES)

test-install:
	PYTHON=$(PYTHON) sh .ci/install-from-outside

$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
