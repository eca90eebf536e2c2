# shellcheck shell=bash
# Runs the examples in other languages against a server, and tries the wheel in new environments.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

node_version=$(node --version 2>/dev/null) || node_version=none
if ! [[ $node_version =~ ^v([0-9]+) ]] || ((BASH_REMATCH[1] < 26)) || ! command -v npm >/dev/null; then
  die "the examples need Node.js 26 and its npm on the path (found Node.js: $node_version)"
fi
apt_install git
conda_environment interop "$root/tests/interop/environment.yml"
conda_environment interop-newest "$root/tests/interop/newest-environment.yml"
configure ON
build tensorops-server

cd "$root" || exit
export TENSOROPS_BIN_DIR=$bin_dir TENSOROPS_CACHE_DIR=$cache_dir
PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests exec "$python" -m pytest tests/interop "$@"
