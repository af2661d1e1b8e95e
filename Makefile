PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Only the modules in use are compiled, on first import, and they must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo browser test lint docs gpu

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
	@echo "Until you activate .venv, that command is $(BIN)/acclimate review acclimate-demo"

# The pages' tests drive Chromium, and skip without it. Debian's comes with the libraries that it needs.
browser: setup
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
	  || { [ -w /var/lib/dpkg ] && apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	       apt-get install -y -qq --no-install-recommends chromium >/dev/null && command -v chromium; } \
	  || $(BIN)/playwright install chromium --no-shell \
	  || echo "Chromium could not be installed, so the tests of the pages will be skipped."

test: setup browser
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
