# shellcheck shell=bash
# Runs the examples in other languages against a server, and tries the wheel in a new environment.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

command -v npm >/dev/null || apt_install npm
apt_install git
conda_environment interop "$root/tests/interop/environment.yml"
configure ON
build tensorops-server

cd "$root" || exit
export TENSOROPS_BIN_DIR=$bin_dir TENSOROPS_TOOLS=$cache_dir/interop
PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests exec "$python" -m pytest tests/interop "$@"
