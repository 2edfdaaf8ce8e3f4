#!/bin/sh
# Packs the programs in FROM as this machine's release archive in OUT, in the shape that `felt update` takes.
set -eu
[ $# = 2 ] || { echo "usage: $0 FROM OUT" >&2; exit 1; }
here=$(cd "$(dirname "$0")" && pwd)

# Rust's names.
case $(uname -s) in Darwin) os=macos ;; *) os=linux ;; esac
case $(uname -m) in arm64) cpu=aarch64 ;; *) cpu=$(uname -m) ;; esac
version=$("$1/felt" --version)
archive=felt-${version##* }-$os-$cpu.tar.gz

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
FROM=$1 DESTDIR=$stage "$here/install.sh" /
mv "$stage"/bin/* "$stage"
rmdir "$stage/bin"
install -m 755 "$here/install.sh" "$stage"
install -m 644 "$here/../../LICENSE" "$stage"
node "$here/notices.mjs" >"$stage/THIRD-PARTY-NOTICES"

# root's tar would give the files to whoever has the builder's uid.
case $(tar --version) in *GNU*) owner="--owner=0 --group=0" ;; *) owner="--uid 0 --gid 0" ;; esac
mkdir -p "$2"
cd "$2"
# shellcheck disable=SC2046,SC2086
COPYFILE_DISABLE=1 tar --format ustar $owner --numeric-owner -czf "$archive" -C "$stage" $(ls "$stage")
if command -v sha256sum >/dev/null; then sha256sum felt-*.tar.gz; else shasum -a 256 felt-*.tar.gz; fi >SHA256SUMS
echo "$PWD/$archive"
