# shellcheck shell=bash
# Builds and runs the tests.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

configure ON
build all
exec ctest --test-dir "$build_dir" --output-on-failure --no-tests=error \
  --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" "$@"
