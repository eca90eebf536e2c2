# shellcheck shell=bash
# Builds and runs the server.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

configure OFF
build tensorops-server
exec "$bin_dir/tensorops-server" "$@"
