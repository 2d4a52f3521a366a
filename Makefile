PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint oldest bench

demo: .venv/base
	$(BIN)/pellucid demo

test: .venv/dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each lower bound in pyproject.toml becomes an exact version.
oldest:
	$(PYTHON) -m venv .venv/oldest
	grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > .venv/oldest.txt
	.venv/oldest/bin/pip install -q -c .venv/oldest.txt -e ".[onnx]" pytest xlsxwriter
	.venv/oldest/bin/pytest tests/test_main_job.py

bench: .venv/bench
	$(BIN)/python -m benchmarks.suite --data $(DATA) $(ARGS)

.venv/base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev .venv/bench: .venv/%: .venv/base
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	touch $@
