#!/usr/bin/env bash
# Builds releases of regalloc2 from crates.io as `cmd:` allocators, in target/regalloc2/VERSION.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../../.." && pwd)
out=$root/target/regalloc2

[ $# -gt 0 ] || { echo "usage: ./x regalloc2 VERSION..   (from 0.9.0 to 0.14.x)" >&2; exit 2; }

since() { [ "$(printf '%s\n' "$1" "$version" | sort -V | head -n 1)" = "$1" ]; }

for version in "$@"; do
    # Cargo links one release of each 0.x line, and regproof has 0.15 already.
    if ! [[ $version =~ ^0\.[0-9]+\.[0-9]+$ ]] || ! since 0.9.0 || since 0.15.0; then
        echo "error: $version: expected a release from 0.9.0 to 0.14.x; 0.15.4 is built in" >&2
        exit 2
    fi
    features=
    since 0.10.0 && features+=range-new,
    { ! since 0.10.0 || since 0.13.0; } && features+=stack,
    since 0.11.0 && features+=fastalloc,
    since 0.13.3 && features+=limit,
    since 0.14.0 && features+=env-sets,

    mkdir -p "$out/build"
    ln -sfn "$here/src" "$out/build/src"
    sed -e "/^release /s/\"=[0-9.]*\"/\"=$version\"/" "$here/Cargo.toml" >"$out/build/Cargo.toml"
    cp "$root/Cargo.lock" "$out/build/"
    REGALLOC2_RELEASE=$version cargo build --quiet --release --manifest-path "$out/build/Cargo.toml" \
        --target-dir "$out/build/target" --features "$features"
    cp "$out/build/target/release/regalloc2-adapter" "$out/$version"
    echo "target/regalloc2/$version"
done
