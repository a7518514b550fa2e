PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-integration lint bench bench-gpu

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gistline needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/python run.py --pipeline summarize $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow" $(ARGS)

test-integration: install
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m slow $(ARGS)

# DATA is a folder that holds the data sets that docs/benchmarks.md lists. ONLY picks some of the benchmarks.
ONLY ?= training generation chart long_documents scoring gate tries faithfulness truth guard teacher omission defaults families waiting serving drift large_prediction
bench: install
	$(if $(DATA),,$(error Name the data: make bench DATA=FOLDER))
	for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name "$(DATA)" || exit 1; done

# With the machine's own Python, which needs only torch, transformers, pydantic and pytest.
bench-gpu:
	$(PYTHON) -m pytest tests/inference/test_accelerators.py
	$(PYTHON) -m benchmarks.gpu $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
