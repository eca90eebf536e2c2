# shellcheck shell=bash
# Builds the Debian package.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

[[ $stack == system ]] || die "a Debian package is built on Debian's own libraries"
apt_install dpkg-dev file
configure OFF
build tensorops-server tensorops-cli
cd "$build_dir" || exit
exec cpack
