# Each target first builds .venv from uv.lock, with a copy of uv that it installs into .uv.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
UV := .uv/$(BIN)/uv
RUN := $(UV) run --no-sync

.PHONY: env demo test lint bench

env: .uv/ready
	$(UV) sync --locked --python .uv/$(BIN)/python

.uv/ready:
	$(PYTHON) -m venv .uv
	.uv/$(BIN)/python -m pip install --quiet "uv>=0.14,<0.15"
	touch $@

demo: env
	$(RUN) roofsight demo

test: env
	$(RUN) pytest -n 2 $(ARGS)

lint: env
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

bench: env
	$(RUN) python -m benchmarks.speed
