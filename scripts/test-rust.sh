#!/bin/sh
# Runs the Rust tests. A test that needs more than GDAL says so, as in `#[ignore = "needs nginx"]`.
# It runs if that is here. If not, it is listed as skipped, or with CI set it runs and fails.
set -eu
cd "$(dirname "$0")/.."

for python in "${QUADRAT_GDAL_PYTHON:-python3}" /usr/bin/python3; do
    if "$python" -c 'import osgeo_utils.samples.validate_cloud_optimized_geotiff' 2>/dev/null; then
        export QUADRAT_GDAL_PYTHON="$python"
        break
    fi
done

missing() {
    [ -n "${QUADRAT_CORPUS:-}" ] || echo QUADRAT_CORPUS
    [ -n "${QUADRAT_PYTHON:-}" ] || echo QUADRAT_PYTHON
    [ -n "${QUADRAT_GDAL_PYTHON:-}" ] || echo validator
    [ -x target/test-servers/bin/nginx ] || echo nginx
    [ -x target/test-servers/bin/weed ] || echo SeaweedFS
}

# Only other tests start this one.
set -- --skip child::work "$@"
for need in $([ -n "${CI:-}" ] || missing); do
    for test in $(grep -rhA1 "ignore = \"needs .*$need" src tests | sed -n 's/^fn \([a-z0-9_]*\).*/\1/p'); do
        echo "skipped, with no $need: $test"
        set -- "$@" --skip "$test"
    done
done
cargo test --locked --workspace --no-fail-fast -- --include-ignored "$@"
