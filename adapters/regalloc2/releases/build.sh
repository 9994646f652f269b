#!/usr/bin/env bash
# Builds releases of regalloc2 from crates.io as `cmd:` allocators, in target/regalloc2/VERSION.
# With --debug they are not optimized, and go to target/regalloc2/VERSION-debug.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../../.." && pwd)
out=$root/target/regalloc2
# It lies as deep as this folder, so the manifest's relative paths hold there too.
package=$out/build
target=${CARGO_TARGET_DIR:-$package/target}

fail() {
    echo "$1" >&2
    exit 2
}

# since MINOR PATCH: whether the release at hand is 0.MINOR.PATCH or later.
since() {
    [ "$minor" -gt "$1" ] || { [ "$minor" -eq "$1" ] && [ "$patch" -ge "$2" ]; }
}

# What the release at hand has, as the items of a TOML list.
features() {
    if since 10 0; then printf '"range-new", '; fi
    if ! since 10 0 || since 13 0; then printf '"stack", '; fi
    if since 11 0; then printf '"fastalloc", '; fi
    if since 13 3; then printf '"limit", '; fi
    if since 14 0; then printf '"env-sets", '; fi
}

profile=release
folder=release
suffix=
if [ "${1:-}" = --debug ]; then
    shift
    profile=dev
    folder=debug
    suffix=-debug
fi
[ $# -gt 0 ] || fail "usage: ./x regalloc2 [--debug] VERSION..   (from 0.9.0 to 0.14.x)"

# Cargo links one release of each 0.x line, and regproof has 0.15 already.
supported='^0\.(9|1[0-4])\.([0-9]+)$'
for version in "$@"; do
    [[ $version =~ $supported ]] ||
        fail "error: $version: expected a release from 0.9.0 to 0.14.x; 0.15.4 is built in"
    minor=${BASH_REMATCH[1]}
    patch=${BASH_REMATCH[2]}

    mkdir -p "$package"
    ln -sfn "$here/src" "$package/src"
    sed -e "/^release /s/\"=[0-9.]*\"/\"=$version\"/" -e "s/^default = .*/default = [$(features)]/" \
        "$here/Cargo.toml" >"$package/Cargo.toml"
    cp "$root/Cargo.lock" "$package/"
    REGALLOC2_RELEASE=$version cargo build --quiet --profile "$profile" \
        --manifest-path "$package/Cargo.toml" --target-dir "$target"
    cp "$target/$folder/regalloc2-adapter" "$out/$version$suffix"
    echo "target/regalloc2/$version$suffix"
done
