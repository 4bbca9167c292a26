PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# A forced OpenBLAS kernel would slow every library that multiplies matrices.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks

.PHONY: demo test lint bench quality

demo: .venv-demo/ready
	.venv-demo/bin/nextpick demo

test: $(VENV)/ready
	$(BIN)/pytest -n 2 --dist loadgroup $(PYTEST_OPTIONS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready .venv-peers/ready .venv-release/ready
	$(BENCH)/release.py
	$(BENCH)/live.py
	$(BENCH)/speed.py
	$(BENCH)/reading.py
	$(BENCH)/limits.py
	$(BENCH)/clicks.py
	$(BENCH)/loop.py

quality: $(VENV)/ready .venv-peers/ready .venv-rectools/ready
	$(BENCH)/quality.py

.venv-peers/ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --requirement benchmarks/peers.txt
	touch $@

# RecTools needs an older NumPy than the other peers get, and its own fork of implicit.
.venv-rectools/ready: benchmarks/peers-rectools.txt
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip install --quiet --constraint constraints.txt --requirement $<
	touch $@

.venv-release/ready:
	$(PYTHON) -m venv .venv-release
	git archive 390388b | tar -x --one-top-level=.venv-release/source
	.venv-release/bin/pip install --quiet --constraint constraints.txt .venv-release/source
	touch $@

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,cluster,deep,embeddings,postgres]'
	touch $@
