# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
# Tests mostly wait on Kafka, so several run at once even on two cores. Each worker has a broker.
WORKERS ?= 3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile

.PHONY: help demo test test-bounds test-install lint format bench chaos constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: .venv/docker.installed ## Run a broker, a synthetic shop and the service, with live results
	$(BIN)/itemstream demo $(ARGS)

test: .venv/test.installed ## Run the tests; ARGS="tests/mining -x" narrows them
	$(PYTEST) $(ARGS)

test-bounds: .venv/test.installed ## Run the core's tests with Numba's bounds checks on
	@# Numba's cache does not tell checked kernels from others, so they get one of their own.
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
		NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$cache $(BIN)/python -m pytest tests/mining $(ARGS)

test-install: .venv/test.installed ## Install from a wheel, from git and as the image does, and run each
	$(PYTEST) tests/deploy -m install $(ARGS)

lint: .venv/test.installed ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict service
	$(BIN)/lint-imports

format: .venv/test.installed ## Mend what ruff can mend
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/bench.installed ## Measure speed and memory beside other miners
	$(BIN)/python -m tests.benchmarks $(ARGS)

chaos: .venv/test.installed ## Strike instances and three brokers 300 times, and check every snapshot
	$(BIN)/python -m pytest tests/failures/test_chaos.py -m chaos --capture no --show-capture no $(ARGS)

constraints: ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet ".[bench]"
	echo "# Tested versions, for make and the image. Rewrite with: make constraints" > constraints.txt
	build/pins/bin/python -m pip list --format freeze \
		--exclude itemstream --exclude pip --exclude setuptools >> constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("itemstream needs Python 3.11 or newer. Name one with: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing itemstream[$*] into .venv"
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
