# shellcheck shell=bash
# Tries the ways to deploy and to install, from outside the checkout.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

parts=(compose kubernetes install toolchain fetch_content deb wheel image setup)
(($#)) || set -- "${parts[@]}"
tests=()
for part; do
  tests+=("$root/tests/deploy/test_$part.py")
  [[ -f ${tests[-1]} ]] || die "'$part' is not one of: ${parts[*]}"
  case $part in
    compose | kubernetes) conda_environment deploy "$root/tests/deploy/environment.yml" ;;
    toolchain | fetch_content) apt_install git ;;
    wheel) conda_environment wheel "$root/tests/deploy/wheel-environment.yml" ;;&
    deb | wheel | image | setup)
      ((EUID == 0)) || die "the $part test makes a Debian root folder, and so needs root"
      apt_install buildah debootstrap dpkg-dev file git
      ;;
  esac
done
configure ON
build tensorops-server tensorops-cli
# Settings for the user's own server must not reach the tests' servers.
unset "${!TENSOROPS_SERVER_@}" TENSOROPS_{ADDRESS,TOKEN,TOKEN_FILE} "${!TENSOROPS_TLS@}"
export TENSOROPS_BIN_DIR=$bin_dir TENSOROPS_CACHE_DIR=$cache_dir
PYTHONPATH=$root/tests exec "$python" -m pytest "${tests[@]}"
