#!/usr/bin/env bash
# Writes the tables of one release of LLVM: `./x tables VERSION`, which installs what this needs.
set -euo pipefail
cd "$(dirname "$0")"
dump=$(mktemp)
trap 'rm -f "$dump"' EXIT
# shellcheck disable=SC2046
${CXX:-c++} dump.cpp $("llvm-config-$1" --cxxflags --ldflags --libs) -w -o "$dump"
"$dump" x86_64-linux sapphirerapids "" >"x86-64-$1.txt"
"$dump" aarch64-linux generic +all >"aarch64-$1.txt"
"$dump" hexagon-linux hexagonv68 +hvxv68,+hvx-length64b >"hexagon-$1.txt"
