# `make demo` and `make test` set up all that they need. docs/development.md has the details.
SHELL := bash
PYTHON ?= python3
export PATH := $(CURDIR)/.local/bin:$(CURDIR)/.venv/bin:$(PATH)
# uv then trusts the same certificates as the rest of the machine.
export UV_SYSTEM_CERTS := true

VENV := .venv/.installed
DEMO := .local/demo
PRACTICE := .local/practice
LOWEST := .local/lowest
OLDEST_KUBERNETES := 1.32.3
# etcd and the tests' git repositories are much quicker in memory, where there is room.
IN_MEMORY := $(shell (($$(df --output=avail /dev/shm 2>/dev/null | tail -1) + 0 > 4000000)) && echo TMPDIR=/dev/shm)
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: help demo practice down test lint test-unit test-integration test-e2e test-agents test-oldest-kubernetes test-lowest-dependencies soak soak-pods bench crds pins image tools node-tools screenshot browser
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-18s %s\n", $$1, $$2}' Makefile

demo: node-tools ## Run the examples on a local cluster, and leave it up
	@hack/demo.sh $(DEMO)

practice: node-tools ## Start the tutorial's empty cluster, with a Gitea and a stand-in for the model
	@hack/practice.sh $(PRACTICE)

down: ## Remove the demo's cluster, and the tutorial's
	@hack/cluster.sh down $(DEMO)
	@hack/cluster.sh down $(PRACTICE)

test: lint test-unit test-integration test-e2e ## Run every check and every test

lint: tools ## Check style, types, layers, the chart, its alerts, the workflows and the generated CRDs
	ruff check .
	ruff format --check .
	mypy
	MYPYPATH=agents mypy agents/adapter agents/{claude,codex,mini-swe-agent}/*.py hack/model.py
	lint-imports
	helm lint --strict charts/usher
	promtool test rules tests/alerts/*.yaml
	actionlint
	usher crds --check crds
	usher crds --check charts/usher/crds

test-unit: $(VENV) ## Test the rules, with no cluster
	$(IN_MEMORY) pytest tests/unit -n 2 $(ARGS)

test-integration: tools browser ## Test the controller against a real API server
	@hack/openapi.sh
	$(IN_MEMORY) pytest tests/integration tests/agents/test_profiles.py -n 3 --dist worksteal $(ARGS)

# The image comes first so that a slow first build does not count against a test's time limit.
test-e2e: tools image ## Test the chart on real nodes
	pytest tests/e2e -n 4 --maxschedchunk 1 $(ARGS)

test-agents: tools image ## Test the three real agents in their images, alone and on a cluster. Not part of `make test`
	pytest tests/agents $(ARGS)

test-oldest-kubernetes: tools ## The integration tests on the oldest Kubernetes that Usher supports. Not part of `make test`
	servers=$$(hack/tools.sh servers $(OLDEST_KUBERNETES)) && USHER_SERVERS=$$servers $(MAKE) test-integration

test-lowest-dependencies: $(VENV) ## The unit tests on the lowest versions that pyproject.toml allows. Not part of `make test`
	uv venv --quiet --clear --python .venv/bin/python $(LOWEST)
	uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --requirements pyproject.toml --editable .
	uv pip install --quiet --python $(LOWEST) $$(grep -E '^(pytest|jsonschema|grafana|aiosmtpd)[a-z-]*==' requirements-dev.txt)
	$(IN_MEMORY) $(LOWEST)/bin/pytest tests/unit $(ARGS)

# GOGC trades the API server's memory for its CPU time.
soak: tools ## Check the promises under random faults; ARGS=--help lists the options
	GOGC=400 python -m tests.soak $(ARGS)

soak-pods: tools image ## The same with real nodes, Pods and a forge. It needs a bare cluster
	GOGC=400 python -m tests.soak.pods $(ARGS)

bench: $(patsubst bench/%.py,bench-%,$(wildcard bench/[a-z]*.py)) ## Run every benchmark; bench-NAME runs one

bench-delivery bench-start: node-tools
bench-console: browser
bench-backlog: SETTINGS := GOGC=400 $(IN_MEMORY)

bench-%: tools
	$(SETTINGS) python -m bench.$* $(ARGS)

crds: $(VENV) ## Generate crds/, its copy in the chart, and docs/api.md from the models
	usher crds --output-dir crds
	usher crds --output-dir charts/usher/crds
	python hack/api_reference.py > docs/api.md

pins: $(VENV) ## Bring requirements*.txt in line with pyproject.toml; ARGS=--upgrade moves every pin
	$(COMPILE) $(ARGS) --output-file requirements.txt
	$(COMPILE) $(ARGS) --extra dev --constraints requirements.txt --output-file requirements-dev.txt

image: node-tools ## Build the controller's image
	@hack/image.sh usher

tools: $(VENV) ## Set up .venv, and link kubectl, helm, a control plane and Prometheus into .local/bin
	@hack/tools.sh control-plane

screenshot: tools browser ## Remake docs/images/console.png; ARGS='--all DIR' draws every page
	python -m hack.screenshots $(ARGS)

browser:
	@hack/tools.sh browser

node-tools: $(VENV)
	@hack/tools.sh nodes

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Usher needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet uv==0.13.15

$(VENV): pyproject.toml requirements-dev.txt | .venv/bin/uv
	uv pip install --quiet --compile-bytecode --python .venv/bin/python --requirements requirements-dev.txt --editable .
	@touch $@
