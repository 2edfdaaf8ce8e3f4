# Needs Rust and Node.js. Anything else that a target needs, it installs.

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
PREFIX ?= $(HOME)/.local
PROGRAMS := -p felt-cli -p shuttle-cli
NEED := .ci/install-missing

.PHONY: bench bench-board build demo install test test-browser test-system test-build harnesses hot-code lint

build:
	cargo build --locked --release $(PROGRAMS)

# A debug build, as it is ready several times sooner.
demo:
	@$(NEED) tmux git
	cargo build --locked $(PROGRAMS)
	@"$(TARGET_DIR)/debug/shuttle" demo

install: build
	@$(NEED) tmux git
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install "$(TARGET_DIR)/release/felt" "$(TARGET_DIR)/release/shuttle" cli/shuttle/shuttle-launch "$(DESTDIR)$(PREFIX)/bin"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH.";; esac

test test-browser test-system: export E2E_BIN_DIR := $(TARGET_DIR)/debug

test: test-build harnesses tests/browser/node_modules/.package-lock.json
	cargo nextest run --locked --workspace --no-fail-fast -E 'not binary(system)'
	cargo test --locked --workspace --doc
	@$(MAKE) --no-print-directory test-browser

test-browser: test-build harnesses tests/browser/node_modules/.package-lock.json
	npm --prefix tests/browser test

# Tests that need root on Linux: second users and namespaces.
test-system: test-build
	@[ "$$(id -u)" = 0 ] || { echo "These tests need root: sudo -E make test-system" >&2; exit 1; }
	@$(NEED) openssh-server openssh-client autossh nats-server syncthing iproute2 nftables util-linux
	cargo nextest run --locked --workspace --no-fail-fast -E 'binary(system)'

# `make bench PEER=another/felt` measures that one too. `BENCH` holds other arguments: try --help.
bench: build
	@$(NEED) tmux ripgrep
	@[ "$$(uname)" != Linux ] || $(NEED) git curl nats-server syncthing iproute2 util-linux
	cargo build --locked -p e2e --bin bench --bin scripted-agent
	@E2E_BIN_DIR="$(TARGET_DIR)/release" "$(TARGET_DIR)/debug/bench" $(if $(PEER),--peer "$(abspath $(PEER))") $(BENCH)

bench-board: build tests/browser/node_modules/.package-lock.json
	@$(NEED) chromium
	E2E_BIN_DIR="$(TARGET_DIR)/release" npm --prefix tests/browser run bench

# Rewrites the list that cli/shuttle/build.rs reads. Run it when the daemon's idle memory has crept up.
hot-code:
	@$(NEED) tmux valgrind
	CARGO_PROFILE_RELEASE_STRIP=false cargo build --locked --release $(PROGRAMS)
	cargo build --locked -p e2e --bin bench
	E2E_BIN_DIR="$(TARGET_DIR)/release" "$(TARGET_DIR)/debug/bench" --fibers 2000 --hot-code cli/shuttle/hot-code.txt

test-build:
	@$(NEED) tmux git curl procps chromium
	@[ "$$(uname)" != Linux ] || $(NEED) systemd
	@cargo nextest --version >/dev/null 2>&1 || cargo install --locked cargo-nextest
	cargo build --locked --workspace --bins --tests

harnesses: tests/harnesses/node_modules/.package-lock.json

lint: board/web/node_modules/.package-lock.json tests/browser/node_modules/.package-lock.json
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	npm --prefix board/web run lint
	npm --prefix tests/browser run lint
	tests/browser/node_modules/.bin/eslint --config tests/browser/scripts.eslint.config.js --max-warnings 0 cli/plugin actors/harness

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --no-audit --no-fund
