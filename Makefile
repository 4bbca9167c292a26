PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# A forced OpenBLAS kernel would slow every library that multiplies matrices.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks

# Some of each layer, since the whole suite would double the time of CI.
LOWEST_TESTS ?= tests/reading tests/values tests/data tests/kernels tests/storage tests/test_notebook.py \
	tests/lists/test_controls.py tests/lists/test_steering.py \
	tests/auto/test_auto.py::test_the_ranker_keeps_the_contract \
	tests/auto/test_auto.py::test_tuning_searches_only_what_was_not_given \
	tests/evaluation/test_evaluate.py::test_the_report_is_one_page_in_which_titles_stay_text \
	tests/cli/test_commands.py::test_every_format_holds_the_same_rows \
	tests/models/test_encoder.py::test_pooling_prefixes_and_length_are_the_encoders_own \
	tests/server/test_api.py
NEED_EXTRAS = deepfm or embeddings or another_process_loads
SLOW_WHOLE_RUNS = example_notebook or kill_9 or a_lost_database
LOWEST_TOOLS = httpx hypothesis psutil ipykernel nbclient openpyxl polars pytest pytest-xdist
LOWEST_UV = VIRTUAL_ENV=.venv-lowest .venv-lowest/bin/uv --quiet pip

.PHONY: demo test test-lowest test-prerelease usual-calls lint bench quality

demo: .venv-demo/ready
	.venv-demo/bin/nextpick demo

test: $(VENV)/ready
	$(BIN)/pytest -n 2 --dist loadgroup $(PYTEST_OPTIONS)

# On the lower bounds of pyproject.toml, without PyTorch and Dask. Another Numba has its own cache.
# Most of the time goes to compiling, which a second process would only repeat.
test-lowest: .venv-lowest/ready
	NUMBA_CACHE_DIR="$(CURDIR)/.venv-lowest/kernels" NUMBA_OPT=1 .venv-lowest/bin/pytest \
		-W error::FutureWarning -W error::pandas.errors.SettingWithCopyWarning \
		-k 'not ($(NEED_EXTRAS) or $(SLOW_WHOLE_RUNS))' $(LOWEST_TESTS) $(PYTEST_OPTIONS)

# kernels/ reaches into Numba, so try its next release before the upper bound is raised.
test-prerelease:
	$(PYTHON) -m venv --clear .venv-prerelease
	.venv-prerelease/bin/pip install --quiet --editable '.[embeddings,postgres]' $(LOWEST_TOOLS)
	.venv-prerelease/bin/pip install --quiet --pre --upgrade numba
	.venv-prerelease/bin/pytest tests/kernels tests/models -k '(kernels or als) and not deepfm' \
		--ignore tests/models/test_content.py --ignore tests/models/test_deepfm.py $(PYTEST_OPTIONS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

usual-calls: $(VENV)/ready
	$(BIN)/python tests/recording_calls.py

bench: $(VENV)/ready .venv-peers/ready .venv-release/ready
	$(BENCH)/release.py
	$(BENCH)/light.py
	$(BENCH)/commands.py
	$(BENCH)/live.py
	$(BENCH)/products.py auto
	$(BENCH)/streams.py
	$(BENCH)/words.py
	$(BENCH)/shelves.py
	$(BENCH)/speed.py
	$(BENCH)/reading.py
	$(BENCH)/limits.py
	$(BENCH)/clicks.py
	$(BENCH)/loop.py
	$(BENCH)/browsers.py
	$(BENCH)/year.py
	$(BENCH)/scale.py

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
	git archive 62b55ee | tar -x --one-top-level=.venv-release/source
	.venv-release/bin/pip install --quiet --constraint constraints.txt .venv-release/source
	touch $@

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

# The tools come second and at their newest, and may not raise what is there.
.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	$(LOWEST_UV) install --resolution lowest-direct --editable '.[embeddings,postgres]'
	.venv-lowest/bin/pip freeze --exclude-editable > .venv-lowest/versions.txt
	$(LOWEST_UV) install --constraint .venv-lowest/versions.txt $(LOWEST_TOOLS)
	touch $@

# uv is quicker, but only pip finds a build of PyTorch that its own settings name.
$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-deps --constraint constraints.txt torch uv
	VIRTUAL_ENV=$(VENV) $(BIN)/uv --quiet pip install --constraint constraints.txt \
		--editable '.[dev,cluster,deep,embeddings,postgres]'
	touch $@
