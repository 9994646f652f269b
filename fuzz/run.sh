#!/usr/bin/env bash
# Builds the fuzz targets with sanitizer coverage, which stable Rust has, and runs them.
# It keeps to bash 3.2, which macOS has.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
host=$(rustc -vV | sed -n 's/^host: //p')
bin=$here/../target/fuzz/$host/release
export REGPROOF_FUZZ_CORPUS=${REGPROOF_FUZZ_CORPUS:-$here/../corpus/regalloc2}
all_targets=$(basename -s .rs "$here"/targets/*.rs)
# One case takes thousands of edges. libFuzzer's entropic schedule would then take most of the time,
# and counting how often each is taken would fill the corpus with inputs that reach nothing new.
options=(-timeout=60 -max_len=4096 -len_control=0 -entropic=0 -use_counters=0)

usage() {
    echo "usage: ./x fuzz [TARGET|all [SECONDS]]" >&2
    echo "       ./x fuzz case TARGET FILE" >&2
    echo "       ./x fuzz coverage TARGET [SECONDS [SEED]]" >&2
    echo "The targets: ${all_targets//$'\n'/ }" >&2
    exit 2
}

is_positive() {
    [[ $1 =~ ^[1-9][0-9]*$ ]]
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

# fuzz TARGET|all SECONDS
fuzz() {
    local targets=$1 seconds=$2 status=0 target work folders
    [ "$targets" != all ] || targets=$all_targets
    for target in $targets; do
        build "$target"
        work=$here/work/$target
        mkdir -p "$work/inputs"
        # libFuzzer reads every folder, and adds to the first.
        folders=("$work/inputs")
        if [ "$target" = parsers ]; then
            folders+=("$here/../corpus" "$here/../ir/machines" "$here/../tests/stored")
        fi
        if ! "$bin/$target" "${options[@]}" -max_total_time="$seconds" -artifact_prefix="$work/" "${folders[@]}"; then
            echo "For the case: ./x fuzz case $target FILE >case.rp" >&2
            status=1
        fi
    done
    exit $status
}

# show_case TARGET FILE
show_case() {
    [ -f "$2" ] || usage
    build "$1"
    # libFuzzer takes the target's exit for a crash, and would save the input again.
    REGPROOF_FUZZ_CASE=1 "$bin/$1" -exact_artifact_path=/dev/null "$2" 2>/dev/null || true
}

# measure NAME SECONDS COMMAND..: runs a fuzzer from nothing for that much processor time, and
# prints a row with the coverage in its last report. It reports whenever its coverage grows.
measure() {
    local name=$1 seconds=$2 log=$work/$1.log status=0
    shift 2
    { (ulimit -c 0 && ulimit -S -t "$seconds" && exec "$@") || status=$?; } >"$log" 2>&1
    if [ $status -le 128 ] || [ "$(kill -l $status)" != XCPU ]; then
        echo "error: the $name run ended before its time was up. See $log" >&2
        exit 1
    fi
    awk -v name="$name" '
        $3 == "cov:" && $5 == "ft:" { edges = $4 }
        END { printf "%-6s %8d edges\n", name, edges }' "$log"
}

# compare_coverage TARGET SECONDS SEED
compare_coverage() {
    local target=$1 seconds=$2 seed=$3 work=$here/work/$1
    if ! is_positive "$seconds" || ! is_positive "$seed"; then
        usage
    fi
    if [ "$target" = parsers ]; then
        echo "error: parsers does not use the generator, so it has no blind run" >&2
        exit 2
    fi
    build "$target"
    mkdir -p "$work"
    local fuzzer=("$bin/$target" "${options[@]}" -seed="$seed")
    measure guided "$seconds" "${fuzzer[@]}" -artifact_prefix="$work/"
    # What libFuzzer would save of a blind run is not what was run. The seed repeats it.
    measure blind "$seconds" env REGPROOF_FUZZ_BLIND="$seed" "${fuzzer[@]}" -exact_artifact_path=/dev/null
}

case ${1:-all} in
case)
    [ $# = 3 ] || usage
    show_case "$2" "$3"
    ;;
coverage)
    [[ $# -ge 2 && $# -le 4 ]] || usage
    compare_coverage "$2" "${3:-60}" "${4:-1}"
    ;;
*)
    fuzz "${1:-all}" "${2:-600}"
    ;;
esac
