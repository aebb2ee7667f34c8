PYTHON ?= python$(shell cat .python-version)
SUITE ?= ../shared/suite
BIN := .venv/bin

SEARCHES := tests/cluster tests/search tests/tracking

.PHONY: install run test test-searches test-rest versions lint docs bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

run: install
	$(BIN)/hsitune run search_spaces/amamnet.yaml

# Searches spend much of their time waiting for Ray and MLflow, so the other tests run beside them.
test: install
	@$(MAKE) --jobs 2 --keep-going --output-sync --no-print-directory test-searches test-rest

test-searches: install
	$(BIN)/pytest $(SEARCHES)

test-rest: install
	$(BIN)/pytest $(addprefix --ignore=,$(SEARCHES))

# It downloads another build of torch, of about 3 GB.
versions: install
	.ci/versions

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python docs/generate.py

# About 70 minutes, on an idle machine. docs/benchmarks.md says what each measures.
bench: install
	$(BIN)/python -m benchmarks.network_steps
	$(BIN)/python -m benchmarks.mapping $(SUITE)
	$(BIN)/python -m benchmarks.predict
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python -m benchmarks.search startup
	$(BIN)/python -m benchmarks.search cheap
	$(BIN)/python -m benchmarks.search to95
	$(BIN)/python -m benchmarks.search main
	if [ -d $(SUITE) ]; then $(BIN)/python -m benchmarks.suite run $(SUITE) $$(mktemp -d) --draws 0 --contenders forest svm 8s 1m; fi
