# shellcheck shell=bash
# Builds the release binaries.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

configure OFF
build "${@:-all}"
say "The binaries are in $bin_dir"
