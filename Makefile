PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(CURDIR)/.tools
export PATH := $(CURDIR)/$(BIN):$(TOOLS)/bin:$(PATH)

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/k8slint examples/shop --fail-on never

test: .venv/.dev
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
