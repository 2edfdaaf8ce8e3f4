# Needs Rust and Node.js. Anything else that a target needs, it installs.

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
PREFIX ?= $(HOME)/.local
PROGRAMS := -p felt-cli -p shuttle-cli
NEED := .ci/install-missing
# The page itself, and a tool that builds it and is not in it.
PAGE_EXEMPT := [name=shuttle-board], [name^=lightningcss]
PAGE_LICENCES := [license=MIT], [license=ISC], [license=BSD-2-Clause], [license=BSD-3-Clause], [license=Apache-2.0]

.PHONY: bench bench-board build chaos demo install test test-browser test-system test-build harnesses hot-code lint
.PHONY: dist docs fixture fuzz lint-packages test-packages uninstall

build:
	cargo build --locked --release $(PROGRAMS)

# A debug build, as it is ready several times sooner.
demo:
	@$(NEED) tmux git
	cargo build --locked $(PROGRAMS)
	@"$(TARGET_DIR)/debug/shuttle" demo

install: build
	@$(NEED) tmux git
	FROM="$(TARGET_DIR)/release" DESTDIR="$(DESTDIR)" cli/package/install.sh "$(PREFIX)"

uninstall:
	DESTDIR="$(DESTDIR)" cli/package/install.sh --uninstall "$(PREFIX)"

# This machine's release archive. `make dist FROM=target/debug` packs programs that are already built.
dist: $(if $(FROM),,build) board/web/node_modules/.package-lock.json
	rm -rf "$(TARGET_DIR)/dist"
	cli/package/dist.sh "$(or $(FROM),$(TARGET_DIR)/release)" "$(TARGET_DIR)/dist"

# Runs the demo from the archive, and from a `cargo install` of the last commit.
test-packages: dist
	@$(NEED) tmux git curl
	cli/package/try.sh "$(TARGET_DIR)"/dist/*.tar.gz
	cargo install --locked --force --git "file://$(CURDIR)" --root "$(TARGET_DIR)/installed" --target-dir "$(TARGET_DIR)/installed/target" felt-cli shuttle-cli
	cli/package/try.sh "$(TARGET_DIR)/installed/bin"

docs:
	cargo build --locked --workspace --bins --tests
	node docs/reference/generate.mjs "$(TARGET_DIR)/debug"

fixture test test-browser test-system: export E2E_BIN_DIR := $(TARGET_DIR)/debug

# More tests than cores, as most of them spend their time waiting.
TEST_THREADS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 4)
test: test-build harnesses board/web/node_modules/.package-lock.json tests/browser/node_modules/.package-lock.json
	cargo nextest run --locked --workspace --no-fail-fast --test-threads $(TEST_THREADS) -E 'not binary(system)'
	cargo test --locked --workspace --doc
	@$(MAKE) --no-print-directory test-browser

test-browser: test-build harnesses tests/browser/node_modules/.package-lock.json
	npm --prefix tests/browser test

# Tests that need root on Linux: second users and namespaces.
test-system: test-build harnesses
	@[ "$$(id -u)" = 0 ] || { echo "These tests need root: sudo -E make test-system" >&2; exit 1; }
	@$(NEED) openssh-server openssh-client prometheus autossh nats-server syncthing iproute2 nftables util-linux faketime
	cargo nextest run --locked --workspace --no-fail-fast -E 'binary(system)'

# `make bench PEER=another/felt` measures that one too. `BENCH` holds other arguments: try --help.
bench: build
	@$(NEED) tmux ripgrep
	@[ "$$(uname)" != Linux ] || $(NEED) git curl nats-server syncthing iproute2 util-linux
	cargo build --locked --workspace --bin bench --bin scripted-agent
	@E2E_BIN_DIR="$(TARGET_DIR)/release" "$(TARGET_DIR)/debug/bench" $(if $(PEER),--peer "$(abspath $(PEER))") $(BENCH)

bench-board: build tests/browser/node_modules/.package-lock.json
	@$(NEED) chromium tmux git
	cargo build --locked --workspace --bin bench --bin scripted-agent
	E2E_BIN_DIR="$(TARGET_DIR)/release" npm --prefix tests/browser run bench

# Rewrites the list that cli/shuttle/build.rs reads. Run it when the daemon's idle memory has crept up.
hot-code:
	@$(NEED) tmux valgrind
	CARGO_PROFILE_RELEASE_STRIP=false cargo build --locked --release $(PROGRAMS)
	cargo build --locked --workspace --bin bench
	E2E_BIN_DIR="$(TARGET_DIR)/release" "$(TARGET_DIR)/debug/bench" --fibers 2000 --hot-code cli/shuttle/hot-code.txt

# The soak, for Linux. With `E2E_BIN_DIR` it takes the programs there. `CHAOS` holds other arguments: try --help.
chaos: $(if $(E2E_BIN_DIR),,build) harnesses
	@$(NEED) tmux git curl procps iproute2 util-linux faketime
	cargo build --locked --workspace --bin chaos --bin scripted-agent
	@E2E_BIN_DIR="$(abspath $(or $(E2E_BIN_DIR),$(TARGET_DIR)/release))" "$(TARGET_DIR)/debug/chaos" \
		$(if $(MINUTES),--minutes $(MINUTES)) $(if $(SEED),--seed $(SEED)) $(if $(WORKERS),--workers $(WORKERS)) $(CHAOS)

# This version's data directory, for later ones to open. Make it when the version changes.
fixture: test-build
	UPDATE_FIXTURE=1 cargo nextest run --locked --workspace a_fixture_made_now

# `make fuzz PARSERS=links FUZZ_SECONDS=600` runs one for longer, and `FUZZ_FLAGS=--dev` builds sooner. The lock file is the product's.
PARSERS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 60
fuzz:
	@cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
	cp Cargo.lock tests/fuzz/
	set -e; for parser in $(PARSERS); do \
		mkdir -p tests/fuzz/corpus/$$parser; \
		PARSER=$$parser cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --debug-assertions $(FUZZ_FLAGS) parsers \
			tests/fuzz/corpus/$$parser tests/fuzz/seeds/$$parser -- -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1; \
	done

test-build:
	@$(NEED) tmux git curl procps chromium
	@[ "$$(uname)" != Linux ] || $(NEED) systemd
	@cargo nextest --version >/dev/null 2>&1 || cargo install --locked cargo-nextest
	cargo build --locked --workspace --bins --tests

harnesses: tests/harnesses/node_modules/.package-lock.json

lint: lint-packages board/web/node_modules/.package-lock.json tests/browser/node_modules/.package-lock.json
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/fuzz/main.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	npm --prefix board/web run lint
	npm --prefix tests/browser run lint
	tests/browser/node_modules/.bin/eslint --config tests/browser/scripts.eslint.config.js --max-warnings 0 cli/plugin cli/package docs actors/harness

# Licences, unused dependencies, the workflow and the scripts.
lint-packages: export PATH := $(TARGET_DIR)/tools/bin:$(PATH)
lint-packages: cli/package/node_modules/.package-lock.json board/web/node_modules/.package-lock.json tests/browser/node_modules/.package-lock.json
	@TOOLS_PREFIX="$(TARGET_DIR)/tools" $(NEED) actionlint cargo-deny cargo-machete shellcheck
	cargo deny --locked check --config .config/deny.toml licenses sources
	npm --prefix board/web query --package-lock-only --no-expect-results '.prod:not($(PAGE_EXEMPT), $(PAGE_LICENCES))'
	cargo machete
	cli/package/node_modules/.bin/knip --include dependencies,unlisted --directory board/web
	cli/package/node_modules/.bin/knip --include dependencies,unlisted --directory tests/browser
	actionlint .github/workflows/*.yml
	shellcheck .ci/* cli/package/*.sh cli/shuttle/src/bin/*.sh

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --no-audit --no-fund
