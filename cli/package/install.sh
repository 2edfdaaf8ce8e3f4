#!/bin/sh
# Installs felt and shuttle below PREFIX (~/.local by default), with man pages and completions, or removes them.
# The programs are those beside this script, or in $FROM. $DESTDIR goes before every path.
set -eu

fail() {
    echo "$1" >&2
    exit 1
}

action=add
case ${1:-} in --uninstall) action=remove && shift ;; esac
case $#:${1:-} in 0: | 1:[!-]*) ;; *) fail "usage: $0 [--uninstall] [PREFIX]" ;; esac
prefix=${1:-$HOME/.local}
root=${DESTDIR:-}${prefix%/}
bin=$root/bin
man=$root/share/man/man1
bash=$root/share/bash-completion/completions
zsh=$root/share/zsh/site-functions
fish=$root/share/fish/vendor_completions.d

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

add() {
    from=${FROM:-$(dirname "$0")}
    for name in felt shuttle; do
        "$from/$name" man "$scratch" >/dev/null || fail "$from/$name does not run here, so nothing was installed"
    done
    umask 022
    mkdir -p "$bin" "$man" "$bash" "$zsh" "$fish"
    for name in shuttle-launch shuttle felt; do
        # By a rename, as a running daemon and its workers' hooks may start one at any moment.
        install -m 755 "$from/$name" "$bin/.$name.tmp"
        mv -f "$bin/.$name.tmp" "$bin/$name"
    done
    install -m 644 "$scratch"/*.1 "$man"
    # These ask the program for its script, so they stay right when it is updated.
    for name in felt shuttle; do
        echo "eval \"\$($name completion bash)\"" >"$bash/$name"
        printf '%s\n' "#compdef $name" "eval \"\$($name completion zsh)\"" "\$_comps[$name] \"\$@\"" >"$zsh/_$name"
        echo "$name completion fish | source" >"$fish/$name.fish"
    done
    [ -z "${DESTDIR:-}" ] || return 0
    echo "Installed felt and shuttle in $bin"
    is_in_use felt && is_in_use shuttle || echo "Put $bin at the front of your PATH."
    command -v tmux >/dev/null || echo "shuttle needs tmux; install it with your package manager."
}

is_in_use() {
    # shellcheck disable=SC3013 # Every sh has -ef.
    [ -z "${DESTDIR:-}" ] && [ "$(command -v "$1")" -ef "$bin/$1" ]
}

attempt() {
    "$@" || echo "warning: \`$*\` failed" >&2
}

remove() {
    # Other projects have a program of that name, but not this verb.
    if "$bin/shuttle" contract >/dev/null 2>&1; then
        # A second copy must not take down the daemon of the one that is in use.
        if is_in_use shuttle; then
            shuttle uninstall --everything >"$scratch/said" || fail "No program was removed."
            # The rest of it is about removing the programs.
            sed '/^$/,$d' "$scratch/said"
        fi
        remove_program shuttle
        rm -f "$bin/shuttle-launch"
    fi
    if [ -x "$bin/felt" ]; then
        ! is_in_use felt || attempt felt uninstall >/dev/null
        remove_program felt
    fi
    echo "Your stores, ~/.config/shuttle and ~/.shuttle are as they were."
}

remove_program() {
    "$bin/$1" man "$scratch/$1" >/dev/null
    for page in "$scratch/$1"/*.1; do
        rm -f "$man/${page##*/}"
    done
    rm -f "$bash/$1" "$zsh/_$1" "$fish/$1.fish" "$bin/$1"
    echo "Removed $bin/$1"
}

$action
