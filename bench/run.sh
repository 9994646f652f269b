#!/usr/bin/env bash
# Builds the benchmark and regalloc2's generator, unpacks the functions, and measures.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
target=${CARGO_TARGET_DIR:-$here/../target}

cargo build --release --manifest-path "$here/Cargo.toml" >&2
cargo build --release --locked --manifest-path "$here/generator/Cargo.toml" --target-dir "$target/generator" >&2
mkdir -p "$target/cranelift"
tar -xJf "$here/cranelift.tar.xz" -C "$target/cranelift"
exec "$target/release/regproof-bench" --functions "$target/cranelift" \
    --generator "$target/generator/release/regalloc2-generator" "$@"
