# shellcheck shell=bash
# Builds, and shows the main job on a server of its own.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

configure OFF
build tensorops-server tensorops-cli
make_scratch
start_server "$bin_dir/tensorops-server"
say "A server is listening on $TENSOROPS_ADDRESS"
cd "$scratch" || exit
PATH=$bin_dir:$PATH "$python" "$root/scripts/demo.py"
