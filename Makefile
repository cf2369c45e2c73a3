# Each target sets up what it needs in .venv. Only Python 3.10 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin
DEMO := $(BIN)/tracepipe --store demo/store

.PHONY: demo test lint

demo: .venv/has-tracepipe
	rm -rf demo
	$(BIN)/python -m fixtures demo demo/profiles
	$(DEMO) ingest fixtures/profiles/base fixtures/profiles/pr demo/profiles/history > /dev/null
	$(DEMO) ingest demo/profiles/backends --pattern '{backend}_{case}' > /dev/null
	$(DEMO) report --matrix backends -o demo/matrix.html > /dev/null
	$(DEMO) report --history history -o demo/history.html > /dev/null
	$(DEMO) report --compare base pr -o demo/compare.html > /dev/null
	$(DEMO) report demo/profiles/server -o demo/server.html
	$(DEMO) report demo/profiles/slow -o demo/run.html

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder $(PYTEST_ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-tracepipe: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-test .venv/has-lint: .venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
