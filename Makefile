PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-intel lint install

install: $(VENV)/installed

demo: $(VENV)/installed
	$(BIN)/rewrite-halide demo $(IMAGE)

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(TESTS)

# The core of the pipeline tests, on Intel's OpenCL driver for x86-64 CPUs of any make.
test-intel: .venv-intel/intel.icd
	OCL_ICD_VENDORS=$(abspath $(<D)) PYOPENCL_CTX='Intel(R) OpenCL' $(MAKE) test TESTS="pipeline_tests -m any_driver"

.venv-intel/intel.icd:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q 'intel-opencl-rt==2026.2.*' 'intel-cmplr-lib-rt==2026.2.*'
	echo $(abspath $(@D))/lib/libintelocl.so > $@

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
