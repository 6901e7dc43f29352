PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install test sites lint format demo bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

test: install
	$(BIN)/python -m pytest -q -p tests.machine -n auto --dist worksteal

# Needs Node.js 20 or later. The tests in a browser are skipped unless Chromium is on PATH.
sites: install
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[sites]'
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup tests/sites $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

demo: install
	$(BIN)/python -m tests.demo

bench: install
	$(BIN)/python -m tests.bench $(ARGS)
