#!/usr/bin/env bash
# Builds and runs regproof, after installing what the command needs.
#
#   ./x run | check FILE | ..   any regproof command
#   ./x test [ARGS]             the tests
#   ./x bench [--json] [KEY..]  speed and cost, as ratios to regalloc2's
#   ./x fuzz [TARGET [SECONDS]] the libFuzzer targets
#   ./x regalloc2 VERSION..     old releases of regalloc2, as `cmd:` allocators
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
manifest=(--manifest-path "$root/Cargo.toml")
missing=()

fail() {
    printf '%s\n' "$@" >&2
    exit 2
}

# need PACKAGE COMMAND..: the Debian package is missing unless the command succeeds.
need() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

install_missing() {
    [ ${#missing[@]} -gt 0 ] || return 0
    local sudo=() advice="sudo apt-get update && sudo apt-get install -y ${missing[*]}"
    command -v apt-get >/dev/null || fail "error: install your system's equivalents of: ${missing[*]}"
    [ "$(id -u)" = 0 ] || sudo=(sudo -n)
    "${sudo[@]}" true 2>/dev/null || fail "error: packages are missing. Install them with:" "  $advice"
    echo "Installing ${missing[*]}" >&2
    "${sudo[@]}" apt-get update -qq >&2 || true
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 ||
        fail "error: that did not work. Try:" "  $advice"
    missing=()
}

has_z3() {
    [ -n "${Z3_LIBRARY_PATH_OVERRIDE:-}" ] || echo 'int main(void) { return 0; }' | cc -x c - -lz3 -o /dev/null
}

has_llc() {
    compgen -c llc- | grep -qE '^llc-(19|[2-9][0-9])$' || llc --version | grep -qE 'LLVM version (19|[2-9][0-9])'
}

# The newest LLVM that the distribution has.
newest_release() {
    local release
    for release in 22 21 20 19; do
        apt-cache show "llvm-$release" >/dev/null 2>&1 && break
    done
    echo "$release"
}

need_llc() {
    has_llc >/dev/null 2>&1 || missing+=("llvm-$(newest_release)")
}

has_any() {
    compgen -c "$1" | grep -qE "^$1(-[0-9]+)?$"
}

# The assembler, the linker and the emulators of `--oracle exec`.
need_exec() {
    has_any llvm-mc || missing+=("llvm-$(newest_release)")
    has_any ld.lld || missing+=("lld-$(newest_release)")
    need qemu-user command -v qemu-hexagon
}

command -v cargo >/dev/null || fail "error: cargo is missing. Install Rust from https://rustup.rs"
need build-essential command -v cc
need libz3-dev has_z3

case ${1:-} in
test)
    need python3 command -v python3
    need_llc
    need_exec
    if [[ " $* " = *" --include-ignored "* ]]; then
        need llvm-19 command -v llc-19
        need llvm-22 command -v llc-22
    fi
    install_missing
    exec cargo test "${manifest[@]}" --workspace "${@:2}"
    ;;
bench)
    need xz-utils command -v xz
    install_missing
    exec "$root/bench/run.sh" "${@:2}"
    ;;
fuzz)
    need g++ command -v c++
    install_missing
    exec "$root/fuzz/run.sh" "${@:2}"
    ;;
regalloc2)
    install_missing
    exec "$root/adapters/regalloc2/releases/build.sh" "${@:2}"
    ;;
*)
    if [[ ${1:-} = llvm || $* =~ llvm-(greedy|basic|fast|pbqp) ]] && [[ $* != *--llc* ]]; then
        need_llc
    fi
    if [[ $* =~ --oracle[\ =][a-z,]*exec ]]; then
        need_exec
    fi
    install_missing
    binary=${CARGO_TARGET_DIR:-$root/target}/release/regproof
    quiet=(--quiet)
    [ -e "$binary" ] || quiet=()
    cargo build "${manifest[@]}" --release "${quiet[@]}" || exit 2
    # Replay commands then start as this one did.
    exec -a "$0" "$binary" "$@"
    ;;
esac
