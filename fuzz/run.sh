#!/bin/sh
# Runs the given targets, or all, each on a core of its own. It fails if any input panics, takes too
# long or takes too much memory; that input is then in fuzz/artifacts.
set -eu
cd "$(dirname "$0")/.."

PATH=$PATH:$PWD/target/tools/bin
command -v cargo-fuzz >/dev/null || cargo install --debug --locked --root target/tools cargo-fuzz

# Without a sanitiser, stable Rust will do. The profile keeps overflow checks and assertions.
BUILD="--dev --sanitizer none --codegen-units 16 --target-dir target/fuzz"
LIMITS="-max_total_time=${FUZZ_SECONDS:-600} -timeout=10 -rss_limit_mb=512 -malloc_limit_mb=128"
targets=${*:-$(cargo fuzz list)}
# shellcheck disable=SC2086 # several options
cargo fuzz build $BUILD

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BUILD LIMITS TMPDIR="$scratch"
# shellcheck disable=SC2016,SC2086 # the inner shell expands them
printf '%s\n' $targets | xargs -n 1 -P "$(getconf _NPROCESSORS_ONLN)" sh -c '
    log=target/fuzz/$0.log
    if cargo fuzz run $BUILD "$0" -- $LIMITS -max_len=16384 -print_final_stats=1 >"$log" 2>&1; then
        echo "$0: $(grep ^Done "$log")"
    else
        echo "$0: FAILED; see $log"
        exit 1
    fi'
