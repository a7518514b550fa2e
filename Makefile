PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-integration lint bench bench-gpu

# PyTorch's build on Linux, cpu or cuda: the one that .venv has, or else the one that suits this machine.
INSTALLED_BUILD := $(if $(wildcard .venv/installed),$(or $(shell cat .venv/installed),cuda))
TORCH_BUILD ?= $(or $(INSTALLED_BUILD),$(shell nvidia-smi --list-gpus >/dev/null 2>&1 && echo cuda),cpu)
ifneq ($(or $(INSTALLED_BUILD),$(TORCH_BUILD)),$(TORCH_BUILD))
$(error .venv has another build of PyTorch. Delete .venv to install $(TORCH_BUILD))
endif
INSTALL_CPU_TORCH = $(BIN)/python -m pip install --quiet --no-deps $(shell grep ^torch== constraints.txt)+cpu

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(if $(filter cpu cuda,$(TORCH_BUILD)),,$(error TORCH_BUILD must be cpu or cuda))
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gistline needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
# PyPI's build for Linux brings several GB of CUDA. pip's own indexes are asked first, since one may be a mirror.
ifeq ($(shell uname) $(TORCH_BUILD),Linux cpu)
	$(INSTALL_CPU_TORCH) 2>/dev/null || $(INSTALL_CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu \
		|| { echo "PyTorch's CPU build cannot be fetched. To take PyPI's, which is several GB, add TORCH_BUILD=cuda." >&2; exit 1; }
endif
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	echo $(TORCH_BUILD) > $@

run: install
	$(BIN)/python run.py --pipeline summarize $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow" $(ARGS)

test-integration: install
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m slow $(ARGS)

# DATA is a folder that holds the data sets that docs/benchmarks.md lists. ONLY picks some of the benchmarks.
ONLY ?= training time_to_quality generation chart peers judging long_documents scoring gate tries faithfulness truth guard \
	teacher omission defaults families waiting serving drift large_data large_prediction
bench: install $(if $(filter peers,$(ONLY)),build/peers/installed)
	$(if $(DATA),,$(error Name the data: make bench DATA=FOLDER))
	for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name "$(DATA)" || exit 1; done

build/peers/installed: benchmarks/peer_requirements.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/python -m pip install --quiet --requirement $<
	touch $@

# With the machine's own Python, which needs only torch, transformers, pydantic and pytest.
bench-gpu:
	$(PYTHON) -m pytest tests/inference/test_accelerators.py
	$(PYTHON) -m benchmarks.gpu $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
