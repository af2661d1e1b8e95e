PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Only the modules in use are compiled, on first import, and they must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint docs gpu

setup: .venv/installed

# The light install, which users get.
.venv/light: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $@ .venv/light

demo: .venv/light
	$(BIN)/acclimate demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: setup
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

gpu: setup
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch finds no CUDA device'"
	$(BIN)/pytest tests/test_devices.py
	$(BIN)/python benchmarks/everything.py embedding 4000
