PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench gpu install

demo: $(VENV)/.installed
	$(BIN)/jbert demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# docs/performance.md says what DATA holds. ARGS="--only step loss" runs some parts.
BENCH = $(BIN)/python -m benchmarks $(or $(DATA),$(JBERT_TEST_DATA),$(error give DATA=FOLDER))

bench: $(VENV)/.installed-dev
	$(BENCH) $(ARGS)

gpu: $(VENV)/.installed-dev
	$(BIN)/pytest tests/test_gpu_path.py tests/test_hardware.py tests/test_model.py
	$(BENCH) --only gpu_steps gpu_quality

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
