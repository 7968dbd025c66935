# Each target sets up what it needs, with pip in .venv.
# The tests need the version in .python-version: ONNX Runtime and POT have no builds for a later one.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test test-slow lint bench race gpu

demo: .venv/base
	$(BIN)/wgants fit

test: .venv/dev
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: .venv/dev
	$(BIN)/pytest -n 2 -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ARGS passes options, as in: make bench ARGS="--mnist ~/data --cifar10 ~/data"
bench: .venv/bench
	$(BIN)/python -m benchmarks $(ARGS)

race: .venv/bench
	$(BIN)/python -m benchmarks.race $(ARGS)

gpu: .venv/dev .venv/bench
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'There is no CUDA device.')"
	CUDA_VISIBLE_DEVICES=$${CUDA_VISIBLE_DEVICES:-0} $(BIN)/pytest tests/training/test_gpu.py
	$(BIN)/python -m benchmarks critic --device cuda $(ARGS)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@ .venv/base
