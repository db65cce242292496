PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint envs/constraints.txt

.PHONY: demo test test-slow lint schema

demo: | .venv
	$(BIN)/ambiguity run demo

test: | .venv
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

# Slurm, installs outside the checkout, and the larger faults.
test-slow: | .venv
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow

lint: | .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports

schema: | .venv
	$(BIN)/python -m ambiguity.config.schema > config/schema.json

# Half an environment would pass for a whole one, so a failed or interrupted install is removed.
.venv:
	trap 'rm -rf $@; exit 1' INT TERM; \
	$(PYTHON) -m venv $@ && $(INSTALL) --editable '.[dev,slurm,vision]' || { rm -rf $@; exit 1; }
