#!/bin/sh
# Runs `shuttle demo` from a release archive, or from a folder of programs, as on a machine with no Rust,
# Node.js or checkout.
set -eu
[ $# = 1 ] || { echo "usage: $0 ARCHIVE|FOLDER" >&2; exit 1; }

scratch=$(mktemp -d)
demo=
finish() {
    [ -z "$demo" ] || { kill "$demo" 2>/dev/null && wait "$demo"; } || true
    rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 1' INT TERM
fail() {
    cat "$scratch/said" >&2
    echo "$0: $1" >&2
    exit 1
}

mkdir "$scratch/home" "$scratch/path" "$scratch/unpacked"
: >"$scratch/said"
if [ -d "$1" ]; then
    programs=$(cd "$1" && pwd)
else
    tar -xzf "$1" -C "$scratch/unpacked"
    programs=$scratch/unpacked
fi
for name in felt shuttle shuttle-launch; do
    [ -x "$programs/$name" ] || fail "$1 has no $name"
done

# All of the system's programs but the toolchains.
curl=$(command -v curl)
ln -s "$(command -v tmux)" "$(command -v git)" "$scratch/path"
ln -s /usr/bin/* /bin/* "$scratch/path" 2>/dev/null || true
cd "$scratch/path"
rm -f cargo* rustc* rustup* node* npm* npx*

cd "$scratch/home"
env -i HOME="$scratch/home" PATH="$scratch/path" TERM=xterm "$programs/shuttle" demo --no-open --pause 0 >"$scratch/said" 2>&1 &
demo=$!
seconds=0
until grep -q "There are 9592 primes" "$scratch/said"; do
    kill -0 "$demo" 2>/dev/null || fail "the demo ended early"
    [ $((seconds += 1)) -le 180 ] || fail "the demo's workers did not finish"
    sleep 1
done
board=$(sed -n 's/^The board is at //p' "$scratch/said")
"$curl" -qsf --noproxy '*' "$board" | grep -q '<script' || fail "$board does not serve the page"
kill "$demo"
wait "$demo" || fail "the demo did not end cleanly"
demo=
echo "The demo runs from $1"
