# make demo   run a selection on simulated data
# make test   lint and build the site, then run the tests
# make lint   ruff, mypy, import-linter and lintr
# make docs   build the documentation site in docs/_build/html
#
# Each first builds a conda environment in ./.conda. ENV=/some/prefix uses one that exists.

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) || true)) \
	$(MAMBA_EXE) $(CONDA_EXE))

# Only the command line counts: in the shell, ENV names a start-up file.
ifneq ($(origin ENV),command line)
ENV := .conda
BUILT := .conda/.built
endif

BIN := $(if $(filter /%,$(ENV)),,$(CURDIR)/)$(ENV)/bin
RUN := env -u R_HOME PATH="$(BIN):$$PATH" PYTHONNOUSERSITE=1 OPENBLAS_NUM_THREADS=1
PYTHON := $(RUN) "$(BIN)/python"
INSTALL := $(PYTHON) -m pip install --quiet --root-user-action=ignore \
	--no-deps --no-build-isolation --editable .

.PHONY: demo test docs lint lint-python lint-r install browser

demo: install
	@$(PYTHON) examples/demo.py

# Many tests start Python, which compiles gamr each time if PYTHONDONTWRITEBYTECODE is set.
test: install browser
	@$(PYTHON) -m compileall -q gamr
	@$(MAKE) --no-print-directory -j 2 docs lint-python lint-r
	@$(PYTHON) -m pytest -n 2

# Without --fresh-env, a second build would not repeat the warnings of unchanged pages.
# A gallery script runs again only if it has changed, or if docs/gallery is removed.
docs: install
	@$(PYTHON) -m sphinx --quiet --fail-on-warning --fresh-env \
		--doctree-dir docs/_build/doctrees docs docs/_build/html
	@echo "The site is at docs/_build/html/index.html"

lint: $(BUILT)
	@$(MAKE) --no-print-directory -j 2 lint-python lint-r

lint-python: $(BUILT)
	@$(PYTHON) -m ruff check .
	@$(PYTHON) -m ruff format --check .
	@$(PYTHON) -m mypy
	@$(RUN) "$(BIN)/lint-imports" --no-cache --no-logo

lint-r: $(BUILT)
	@$(RUN) LINTR_ERROR_ON_LINT=true "$(BIN)/Rscript" --vanilla -e 'lintr::lint_dir()'

# conda-forge has no Chromium. CI gets Debian's; elsewhere the report's tests skip without one.
browser:
ifdef CI
	@command -v chromium >/dev/null || { apt-get -qq update && \
		DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium; } >/dev/null
endif

# Installs this checkout, unless it is the copy that the environment imports already.
install: $(BUILT)
	@$(PYTHON) -I -c 'import gamr, os; exit(not os.path.samefile(gamr.__path__[0], "gamr"))' \
		2>/dev/null || $(INSTALL)

.conda/.built: environment.yml
	$(if $(CONDA),,$(error Install conda, mamba or micromamba, or name an environment with ENV=))
	rm -rf .conda
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
		"$(CONDA)" env create --quiet --prefix "$(CURDIR)/.conda" --file environment.yml
	touch $@
