# Needs only Python 3.11+ and make. Another interpreter: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
INSTALLED := .venv/.installed
FRAMEWORKS := .venv-frameworks/.installed
FRAMEWORKS_LOCK := tests/sdk/apart/requirements.lock
SCHEMATHESIS := .venv-schemathesis/.installed
SCHEMATHESIS_LOCK := tests/api/generated/requirements.lock
CONTEXTFORGE := .venv-contextforge/.installed
CONTEXTFORGE_LOCK := benchmarks/contextforge/requirements.lock
AGENTDOJO := .venv-agentdojo/.installed
AGENTDOJO_LOCK := benchmarks/injection/requirements.lock
DOCS := .venv-docs/.installed
DOCS_LOCK := docgen/site/requirements.lock
NPM := $(BIN)/python portal/toolchain.py
PORTAL := orchestrator/api/static/index.html
# Without cached bytecode every start of the server takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install portal openapi reference docs demo demo-node demo-sre test test-quick chaos record-release lint format bench bench-injection lock check-npm check-peers check-sdk check-wheel

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-15s %s\n", $$1, $$2 }'

install: $(INSTALLED) $(PORTAL) ## Create .venv from the lock file, and build the Portal

portal: $(PORTAL) ## Build the Portal

openapi: $(INSTALLED) ## Update openapi.json, the two *.schema.json and the SDKs' API types
	$(BIN)/python -m tests.support.openapi
	$(BIN)/python -m sdk.generate_types
	$(BIN)/python -m docgen

reference: $(INSTALLED) ## Update the manual's settings, commands, error codes and configuration
	$(BIN)/python -m docgen

docs: $(DOCS) ## Build the manual as a site in dist/site, and check its links
	.venv-docs/bin/mkdocs build

demo: install ## Run a governed agent turn on real parts
	$(BIN)/orchestrator demo $(ARGS)

demo-sre: $(INSTALLED) ## Run the incident example on real parts
	$(BIN)/python examples/sre-incident-agent/demo.py

demo-node: install ## Run the TypeScript example on real parts
	PATH="$(CURDIR)/$(BIN):$$PATH" $(NPM) sdk/typescript run --silent example

test: install $(FRAMEWORKS) $(SCHEMATHESIS) ## Run the tests; ARGS="-k name" picks some
	$(NPM) tests/node
	$(NPM) sdk/typescript
	$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder $(ARGS)

test-quick: $(INSTALLED) ## In about a minute: the pure tests, and a few turns end to end
	$(NPM) tests/node
	$(BIN)/pytest --quick --numprocesses 2 --dist loadfile $(ARGS)

chaos: $(INSTALLED) ## Kill every part under load, and check the guarantees; ARGS="--seed 7"
	$(BIN)/python -m tests.chaos $(ARGS)

record-release: $(INSTALLED) ## Store this version's public surface and data, for later ones to honour
	$(NPM) sdk/typescript
	$(BIN)/python -m tests.compatibility.record

lint: $(INSTALLED) $(FRAMEWORKS) $(DOCS) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --config-file tests/sdk/apart/mypy.ini
	$(BIN)/mypy --config-file docgen/site/mypy.ini
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy portal/*.py
	$(BIN)/mypy --explicit-package-bases sdk/generate_types.py
	$(BIN)/python -m sdk.generate_types --check
	$(NPM) portal run --silent lint
	$(NPM) sdk/typescript run --silent lint

format: $(INSTALLED) ## Fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: $(INSTALLED) $(CONTEXTFORGE) ## Compare turns with the alternatives, and at size; ARGS="--only turns"
	$(BIN)/python -m benchmarks $(ARGS)

bench-injection: $(INSTALLED) $(AGENTDOJO) ## Replay AgentDojo's prompt injections; ARGS="--only rules"
	$(BIN)/python -m benchmarks.injection $(ARGS)

lock: | $(UV) ## Update the Python lock files; ARGS=--upgrade moves the pins
	$(UV) pip compile pyproject.toml --group dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" -o requirements.lock $(ARGS)
	$(UV) pip compile sdk/python/pyproject.toml --extra crewai --extra autogen \
		--extra google-adk --extra claude-agent-sdk --universal \
		--python-version 3.11 --quiet --no-annotate --custom-compile-command "make lock" \
		-o $(FRAMEWORKS_LOCK) $(ARGS)
	$(UV) pip compile tests/api/generated/requirements.in --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" -o $(SCHEMATHESIS_LOCK) $(ARGS)
	$(UV) pip compile benchmarks/contextforge/requirements.in --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make lock" -o $(CONTEXTFORGE_LOCK) $(ARGS)
	$(UV) pip compile benchmarks/injection/requirements.in --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make lock" -o $(AGENTDOJO_LOCK) $(ARGS)
	$(UV) pip compile docgen/site/requirements.in --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make lock" -o $(DOCS_LOCK) $(ARGS)

check-npm: $(INSTALLED) ## Run the manual's TypeScript from the packed SDK, outside the checkout
	$(NPM) sdk/typescript run --silent test:installed

check-peers: $(INSTALLED) ## Use real MCP servers and A2A agents from npm and PyPI; ARGS="--only git"
	$(BIN)/python -m tests.peers $(ARGS)

check-sdk: | $(UV) ## Use the light SDK's wheel alone, outside the checkout
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(UV) build --quiet --wheel --python $(BIN)/python --out-dir "$$scratch" sdk/python; \
	$(UV) venv --quiet --python $(BIN)/python "$$scratch/venv"; \
	$(UV) pip install --quiet --python "$$scratch/venv" "$$scratch"/*.whl pytest pytest-asyncio; \
	$(UV) pip freeze --quiet --python "$$scratch/venv" > "$$scratch/installed"; \
	if grep -iE '^(temporalio|asyncpg|sqlalchemy|mcp)==' "$$scratch/installed"; then exit 1; fi; \
	cd "$$scratch"; venv/bin/agentic init helper; venv/bin/pytest --quiet helper; \
	cd helper; ../venv/bin/python -c 'import agent, agentic_sdk as s; s.create_server(agent.Agent())'

check-wheel: check-sdk ## That, and the demo and the Portal from the whole wheel
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(UV) build --quiet --wheel --python $(BIN)/python --out-dir "$$scratch"; \
	$(UV) venv --quiet --python $(BIN)/python "$$scratch/venv"; \
	$(UV) pip install --quiet --python "$$scratch/venv" "$$scratch"/*.whl; \
	(cd "$$scratch" && venv/bin/orchestrator demo --yes && \
		venv/bin/python -P "$(CURDIR)/tests/portal/installed.py")

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Python 3.11 or later is needed. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		echo "$(PYTHON) cannot create environments. On Debian or Ubuntu: apt install python3-venv" >&2; \
		exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(INSTALLED): pyproject.toml requirements.lock | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python -c requirements.lock --group dev -e .
	@touch $@

# CrewAI, AutoGen, Google ADK, Schemathesis and ContextForge need older libraries than the server.
# The Claude Agent SDK holds a program of 300 MB, which only its tests need.
# AgentDojo and MkDocs bring many that the server must not come to rely on.
$(FRAMEWORKS): $(FRAMEWORKS_LOCK)
$(SCHEMATHESIS): $(SCHEMATHESIS_LOCK)
$(CONTEXTFORGE): $(CONTEXTFORGE_LOCK)
$(AGENTDOJO): $(AGENTDOJO_LOCK)
$(DOCS): $(DOCS_LOCK)
$(FRAMEWORKS) $(SCHEMATHESIS) $(CONTEXTFORGE) $(AGENTDOJO) $(DOCS): | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(UV) pip sync --quiet --python $(@D)/bin/python $<
	@touch $@

$(PORTAL): portal/package-lock.json portal/index.html $(shell find portal/src -type f) | $(INSTALLED)
	$(BIN)/python portal/toolchain.py
