PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PARALLEL := -n 2 --dist loadfile

.PHONY: setup demo test test-bounds test-lowest lint

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dask,postgres,s3]"
	touch $@

demo: setup
	$(BIN)/seqmine run data/synthetic_shop.csv

test: setup
	$(BIN)/python -m pytest $(PARALLEL)

# Checked kernels get a cache of their own: numba's key doesn't tell them from unchecked ones.
test-bounds: setup
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.bounds_cache $(BIN)/python -m pytest $(PARALLEL)

# The oldest numpy, pandas, pyarrow and scipy that pyproject.toml allows, in an environment of their own.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet --constraint constraints-lowest.txt --editable ".[dev,dask,postgres,s3]"
	.venv-lowest/bin/python -m pytest $(PARALLEL)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p seqmine
