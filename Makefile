PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo eval-demo test lint

demo: .venv/installed
	$(BIN)/skillrl demo

eval-demo: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/eval/try.sh

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --no-compile -e ".[dev]"
	@# Unlike pip, this uses every core. Some packages ship files that are not meant to compile.
	$(BIN)/python -m compileall -qq -j0 -x '/tests/' src .venv/lib || true
	touch $@
