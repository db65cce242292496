PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint envs/constraints.txt
BY_FILE := --dist loadfile --no-loadscope-reorder
SLURM_TESTS := tests/workflow/test_slurm.py
LOWEST_PYTEST := OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	.venv-lowest/bin/python -m pytest -p xdist --numprocesses 2 \
	-W ignore::pyparsing.PyparsingDeprecationWarning

.PHONY: demo test test-slow test-slurm test-lowest test-benchmarks lint schema bench gpu

demo: | .venv
	$(BIN)/ambiguity run demo

# The tests start hundreds of jobs, which would each compile the package where no bytecode is kept.
test: | .venv
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 $(BY_FILE)

# Reruns, installs outside the checkout, and the larger faults.
test-slow: | .venv
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 $(BY_FILE) -m slow --ignore $(SLURM_TESTS)

test-slurm: | .venv
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow $(SLURM_TESTS)

# On the lowest versions that pyproject.toml admits: a table, an image folder and a night from end to
# end, and all tests of the readers, since those three reach few of their branches. Plugins are
# named, as pytest would also find those of the newer versions that this environment hides. The lowest
# Matplotlib calls pyparsing by names that are deprecated.
test-lowest: .venv-lowest/installed
	$(LOWEST_PYTEST) -m lowest tests/commands/test_analyze.py
	$(LOWEST_PYTEST) $(BY_FILE) tests/datasets tests/core/test_new_rows.py

# The scripts in benchmarks/ at a tiny size, so that none goes stale.
test-benchmarks: | .venv
	OMP_NUM_THREADS=1 $(BIN)/pytest -m benchmarks -W ignore::ResourceWarning tests/test_benchmarks.py

lint: | .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports

schema: | .venv
	$(BIN)/python -m ambiguity.reference schema > config/schema.json
	$(BIN)/python -m ambiguity.reference keys > docs/keys.md

# `make bench BENCH="sampling:mnist separability"` runs a part.
bench: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(BENCH)

# The GPU tests, benchmarks and profile. They need no install, so any Python with PyTorch will do.
gpu:
	PYTHONPATH=src $(if $(wildcard .venv),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu

# An environment that also sees .venv's packages, and so has the same PyTorch without a second copy.
define overlay
	$(BIN)/python -m venv --clear --without-pip $(@D)
	echo "import site; site.addsitedir('$$(echo "$(CURDIR)"/.venv/lib/*/site-packages)')" \
		> "$$(echo $(@D)/lib/*/site-packages)/main.pth"
endef

.venv-peers/installed: benchmarks/peers.txt | .venv
	$(overlay)
	$(@D)/bin/python -m pip install --requirement $<
	touch $@

.venv-lowest/installed: pyproject.toml | .venv
	$(overlay)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' $< | grep -v '^torch=' > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --requirement $(@D)/lowest.txt
	touch $@

# Half an environment would pass for a whole one, so a failed or interrupted install is removed.
.venv:
	trap 'rm -rf $@; exit 1' INT TERM; \
	$(PYTHON) -m venv $@ && $(INSTALL) --editable '.[dev,sleep,slurm,text,vision]' || { rm -rf $@; exit 1; }
