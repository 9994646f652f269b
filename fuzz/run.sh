#!/usr/bin/env bash
# Builds the fuzz targets with sanitizer coverage, which stable Rust has, and runs them.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
host=$(rustc -vV | sed -n 's/^host: //p')
bin=$here/../target/fuzz/$host/release
all=()
for file in "$here"/targets/*.rs; do
    all+=("$(basename "$file" .rs)")
done

usage() {
    echo "usage: ./x fuzz [TARGET|all [SECONDS]]  or  ./x fuzz case TARGET FILE" >&2
    echo "The targets: ${all[*]}" >&2
    exit 2
}

# Naming the host as the target keeps these flags from build scripts and macros.
build() {
    [ -f "$here/targets/$1.rs" ] || usage
    local flags=(--cfg fuzzing -Cpasses=sancov-module) option
    for option in level=4 inline-8bit-counters pc-table trace-compares; do
        flags+=("-Cllvm-args=-sanitizer-coverage-$option")
    done
    RUSTFLAGS="${flags[*]}" cargo build --quiet --release --manifest-path "$here/Cargo.toml" \
        --target "$host" --target-dir "$here/../target/fuzz" --bin "$1"
}

if [ "${1:-}" = case ]; then
    [[ $# = 3 && -f $3 ]] || usage
    build "$2"
    # libFuzzer takes the target's exit for a crash, and would save the input again.
    REGPROOF_FUZZ_CASE=1 "$bin/$2" -exact_artifact_path=/dev/null "$3" 2>/dev/null || true
    exit
fi

targets=("${1:-all}")
[ "${targets[0]}" != all ] || targets=("${all[@]}")
status=0
for target in "${targets[@]}"; do
    build "$target"
    work=$here/work/$target
    mkdir -p "$work/inputs"
    inputs=("$work/inputs")
    [ "$target" != parsers ] || inputs+=("$here/../corpus" "$here/../ir/machines" "$here/../tests/stored")
    "$bin/$target" -max_total_time="${2:-600}" -timeout=60 -max_len=4096 -len_control=0 \
        -artifact_prefix="$work/" "${inputs[@]}" || {
        echo "For the case: ./x fuzz case $target FILE >case.rp" >&2
        status=1
    }
done
exit $status
