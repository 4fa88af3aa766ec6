PYTHON ?= python3
BIN := .venv/bin
# Two processes that each start a thread for every core mostly wait for each other.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

.PHONY: install demo lint bytecode test test-slow test-exhaustive

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev,dask,postgres,s3]'
	touch $@

demo: install
	$(BIN)/mixplan demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p mixplan
	$(BIN)/lint-imports

# Tests start hundreds of processes, which would each compile the source where Python may not write bytecode.
bytecode: install
	$(BIN)/python -m compileall -q mixplan data deployments flows schemas tasks

test: lint bytecode
	$(PYTEST) -m "not slow"

test-slow: bytecode
	$(PYTEST) --dist loadgroup -m "slow and not exhaustive"

test-exhaustive: bytecode
	$(PYTEST) --dist loadgroup -m exhaustive
