# shellcheck shell=bash
# Tries the ways to deploy and to install, from outside the checkout.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

(($#)) || set -- compose install deb fetch_content image
tests=()
for part; do
  tests+=("$root/tests/deploy/test_$part.py")
  [[ -f ${tests[-1]} ]] || die "'$part' is not compose, install, deb, fetch_content or image"
  case $part in
    compose)
      apt_install iproute2
      conda_environment deploy "$root/tests/deploy/environment.yml"
      ;;
    fetch_content) apt_install git ;;
    deb | image)
      ((EUID == 0)) || die "the $part test makes a Debian root folder, and so needs root"
      apt_install buildah debootstrap dpkg-dev file
      ;;
  esac
done
configure ON
build tensorops-server tensorops-cli
export TENSOROPS_BIN_DIR=$bin_dir TENSOROPS_CACHE_DIR=$cache_dir
PYTHONPATH=$root/tests exec "$python" -m pytest "${tests[@]}"
