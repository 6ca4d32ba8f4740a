PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FEATURETOOLS := build/featuretools
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: demo test test-slow lint benchmark benchmark-networks benchmark-tables

demo: $(VENV)/has-runtime
	$(BIN)/kinwise generate build/demo --nodes 5000 --classes 3
	$(BIN)/kinwise classify build/demo/nodes.csv --links build/demo/links.csv -o build/demo/predictions.csv
	head -n 6 build/demo/predictions.csv
	$(BIN)/kinwise generate build/shop --orders 20000
	$(BIN)/kinwise classify build/shop/schema.toml -o build/shop/scores.csv
	head -n 6 build/shop/scores.csv

# Two workers fill two cores, so further threads would only wait. With bytecode, a test's own process starts sooner.
test: $(VENV)/has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/has-dev
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: benchmark-networks benchmark-tables

benchmark-networks: $(VENV)/has-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

benchmark-tables: $(VENV)/has-benchmark $(FEATURETOOLS)/has-peer
	$(BIN)/python -m benchmarks.dated_table --orders 100000 1000000 5000000
	$(BIN)/python -m benchmarks.several_tables featuretools --peer-python $(FEATURETOOLS)/bin/python
	$(BIN)/python -m benchmarks.backtest
	$(BIN)/python -m benchmarks.scorer

# Featuretools needs older packages than kinwise does, so it has its own environment.
$(FEATURETOOLS)/has-peer:
	$(PYTHON) -m venv $(FEATURETOOLS)
	$(FEATURETOOLS)/bin/pip install --quiet featuretools "pandas<3" "setuptools<81" lightgbm pyarrow
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/has-dev $(VENV)/has-benchmark: $(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
