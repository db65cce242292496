PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint envs/constraints.txt

.PHONY: demo test test-slow lint schema bench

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

# `make bench BENCH="sampling:mnist separability"` runs a part.
bench: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(BENCH)

# The peers' own environment also sees .venv's packages, so that both sides run on the same torch.
.venv-peers/installed: benchmarks/peers.txt | .venv
	$(BIN)/python -m venv --clear --without-pip $(@D)
	echo "import site; site.addsitedir('$$(echo "$(CURDIR)"/.venv/lib/*/site-packages)')" \
		> "$$(echo $(@D)/lib/*/site-packages)/main.pth"
	$(@D)/bin/python -m pip install --requirement $<
	touch $@

# Half an environment would pass for a whole one, so a failed or interrupted install is removed.
.venv:
	trap 'rm -rf $@; exit 1' INT TERM; \
	$(PYTHON) -m venv $@ && $(INSTALL) --editable '.[dev,slurm,vision]' || { rm -rf $@; exit 1; }
