# make backtest [STUDY=..] [DATA=..]   set up, build, run or resume a study, and forecast
# make analyse  [STUDY=..]             write the tables, figures and report of its run
# make publish  [STUDY=..]             copy the analysis to artifacts/published
# make cluster  [SCHEDULER=..]         run the study as shards on Dask
# make build                           set up, and build target/release/graveyard
# make install  [PREFIX=~/.local]      install it with its libraries
# make dist                            write the same files as an archive to artifacts/dist
# make wheel                           write the Python package to artifacts/dist
# make test                            set up, lint, and run every test
# make soak                            kill and resume a backtest 200 times
# make fuzz     [SECONDS=60]           fuzz each parser; needs cargo-fuzz
# make bench    [PARTS=..] [DATA=..]   benchmark graveyard and its peers
#
# RUN=DIRECTORY sets the run directory, and ARGS=".." passes flags to the command.

STUDY ?= graveyard
PREFIX ?= ~/.local
PYTHON ?= python3

# Recipes read these as shell variables, so that spaces and quotes in them need no escaping.
export STUDY DATA RUN PREFIX SCHEDULER
GRAVEYARD := target/release/graveyard
SETUP := $(PYTHON) scripts/setup.py
# Without RUN, graveyard resolves the study's name to its default run directory.
FIND_RUN := set -e; run=$${RUN:-$$STUDY}
BACKTEST = $(GRAVEYARD) backtest "$$STUDY" $${RUN:+--out "$$RUN"} $${DATA:+--data "$$DATA"} $(ARGS)
# The report also uses the output of these commands, which fit models again. A study may have no
# model that can forecast, which does not fail its backtest.
SUPPLEMENTS = $(if $(filter --dry-run --shard%,$(ARGS)),exit;) \
	$(GRAVEYARD) memory "$$run" --missing; \
	$(GRAVEYARD) explain "$$run" --missing; \
	$(GRAVEYARD) forecast "$$run" || test $$? -le 2

.PHONY: build setup backtest analyse analyze publish cluster install dist wheel test lint soak fuzz bench

build: setup
	@cargo build --release --locked

setup:
	@$(SETUP)

backtest: build
	@$(FIND_RUN); $(BACKTEST); $(SUPPLEMENTS)

analyse analyze: build
	@$(FIND_RUN); $(GRAVEYARD) analyse "$$run" $(ARGS)

publish: analyse
	@$(FIND_RUN); run=$$($(GRAVEYARD) status "$$run" --directory); $(PYTHON) scripts/publish.py "$$run"

cluster: build
	@$(FIND_RUN); dask=$$($(SETUP) dask); \
	"$$dask/python" scripts/cluster.py $${SCHEDULER:+--scheduler "$$SCHEDULER"} -- $(BACKTEST); \
	$(SUPPLEMENTS)

install: build
	@$(PYTHON) scripts/package.py install "$$PREFIX"

dist: build
	@$(PYTHON) scripts/package.py dist artifacts/dist

wheel:
	@tools=$$($(SETUP) build) && "$$tools/python" -m build --wheel --outdir artifacts/dist

# `--include-ignored` adds the tests that install Dask.
test: lint
	cargo test --release --locked -- --include-ignored
	tools=$$($(SETUP) python) && "$$tools/mypy" --strict python/graveyard && \
	GRAVEYARD_EXECUTABLE=$(GRAVEYARD) "$$tools/pytest"

lint: setup
	cargo fmt --check --all
	cargo fmt --check --manifest-path benches/peers/rust/Cargo.toml
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cd benches/peers/rust && cargo clippy --locked -- -D warnings
	tools=$$($(SETUP) lint) && "$$tools/ruff" check && "$$tools/ruff" format --check && \
	"$$tools/mypy" $$(find scripts benches examples -name target -prune -o -name '*.py' -print)

soak: setup
	GRAVEYARD_KILLS=200 cargo test --release --locked --test cli -- killed_at_random --nocapture

# The parsers have no unsafe code, so fuzzing needs neither a sanitiser nor nightly Rust.
fuzz: setup
	@set -e; for target in dates tables tsf protocol; do \
	mkdir -p artifacts/fuzz/$$target; \
	cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --codegen-units 16 $$target \
	artifacts/fuzz/$$target tests/fuzz/seeds/$$target -- -artifact_prefix=artifacts/fuzz/ \
	-max_total_time=$(or $(SECONDS),60) -timeout=10 -rss_limit_mb=1024; done

bench: build
	@peers=$$($(SETUP) peers) && "$$peers/python" benches/bench.py $(PARTS)
