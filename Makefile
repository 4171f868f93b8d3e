PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: demo setup test test-llm bench soak lint lock

demo: setup
	$(BIN)/jurybox demo $(ARGS)

setup: .venv/.installed

test: .venv/.installed-dev
	$(BIN)/python -m tests.support.programs postgres redis-server chromium docker-compose
	$(BIN)/pytest --numprocesses 2 $(ARGS)
	$(BIN)/pytest --numprocesses 2 --postgres $(ARGS)

test-llm: .venv/.installed-dev
	$(BIN)/python -m tests.support.programs ollama
	$(BIN)/pytest -m llm $(ARGS)

bench: .venv/.installed-dev
	$(BIN)/python -m tests.support.programs postgres
	$(BIN)/python -m benchmarks.speed $(ARGS)

soak: .venv/.installed-dev
	$(BIN)/python -m tests.support.programs postgres redis-server
	SOAK="500 6000 180" $(BIN)/pytest --capture=no tests/jurybox/test_soak.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	JURYBOX_HOME=.cache/mypy-home $(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Jurybox needs Python 3.15 or newer. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing Jurybox into .venv, which takes a minute the first time."
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed
