#!/usr/bin/env bash
# Writes the tables of one release of LLVM: `./x tables VERSION`, which installs what this needs.
set -euo pipefail
cd "$(dirname "$0")"
dump=$(mktemp)
trap 'rm -f "$dump"' EXIT
# shellcheck disable=SC2046
${CXX:-c++} dump.cpp $("llvm-config-$1" --cxxflags --ldflags --libs) -w -o "$dump"
for target in x86-64 aarch64 hexagon; do
    "$dump" "$target" >"$target-$1.txt"
done
