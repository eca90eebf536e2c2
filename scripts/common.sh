# shellcheck shell=bash
# What ./dev and its commands share: installing packages, choosing a stack and building.
#
# Sourcing it sets `root`, `cache_dir`, `build_dir`, `bin_dir` and `python`, for the stack that
# TENSOROPS_STACK names: system (the default), conda or sanitize.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/tensorops
stack=${TENSOROPS_STACK:-system}
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"

# Relative paths let checkouts in different folders share compiled objects.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

# apt_install PACKAGE... installs those that are missing.
apt_install() {
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt. Use ./dev --conda, or install its equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# conda_environment NAME FILE makes $cache_dir/NAME from FILE, unless it is up to date.
conda_environment() {
  local prefix=$cache_dir/$1 file=$2 log
  cmp -s "$file" "$prefix/environment.yml" && return
  command -v micromamba >/dev/null ||
    die "this needs micromamba on the path: see https://mamba.readthedocs.io"
  say "Installing ${file#"$root"/} from conda-forge into $prefix"
  rm -rf "$prefix"
  # With --quiet, it would not say why it failed.
  log=$(micromamba create --yes --override-channels --channel conda-forge \
    --prefix "$prefix" --file "$file" 2>&1) ||
    die "micromamba could not install $file:"$'\n'"$(tail -n 30 <<<"$log")"
  cp "$file" "$prefix/environment.yml"
}

# install_rocksdb installs the peer of the durable benchmark, where the next `configure` finds it.
install_rocksdb() {
  conda_environment bench-rocksdb "$root/tests/bench/environments/rocksdb.yml"
  export TENSOROPS_ROCKSDB=$cache_dir/bench-rocksdb
}

python=/usr/bin/python3
case $stack in
  system) build_dir=$root/build ;;
  sanitize) build_dir=$root/build-sanitize ;;
  conda)
    build_dir=$root/build-conda
    conda_environment conda "$root/deploy/environment.yml"
    export CONDA_PREFIX=$cache_dir/conda PATH=$cache_dir/conda/bin:$PATH
    python=$CONDA_PREFIX/bin/python3
    ;;
  *) die "TENSOROPS_STACK is '$stack', but must be system, conda or sanitize" ;;
esac
# shellcheck disable=SC2034
bin_dir=$build_dir/bin

# stack_packages PACKAGE... installs Debian's packages, unless conda-forge supplies the stack.
stack_packages() { [[ $stack == conda ]] || apt_install "$@"; }

# configure ON|OFF [PRESET] sets up the stack's build folder, or a preset's, with or without tests.
configure() {
  local packages=("${build_packages[@]}")
  [[ $1 == OFF ]] || packages+=("${test_packages[@]}")
  if ! command -v cmake >/dev/null || ! command -v "${CXX:-c++}" >/dev/null; then
    die "tensorops needs GCC 16 and CMake 4.4 on the path. Or use ./dev --conda, which installs its own"
  fi
  stack_packages "${packages[@]}"
  cmake -S "$root" --preset "${2:-$stack}" -DTENSOROPS_BUILD_TESTS="$1" \
    -DPython_EXECUTABLE="$python" >/dev/null
}

# build TARGET...
build() { cmake --build "$build_dir" --target "$@" >&2; }

# make_scratch sets `scratch` to a folder that lasts until this shell exits.
make_scratch() {
  scratch=$(mktemp -d)
  server_pid=
  trap '[[ -z $server_pid ]] || { kill "$server_pid" && wait "$server_pid"; }; rm -rf "$scratch"' EXIT
}

# start_server PROGRAM serves a folder in `scratch` on a free port until this shell exits, and
# exports the address as TENSOROPS_ADDRESS.
start_server() {
  # Settings for the user's own server must not reach this one.
  unset "${!TENSOROPS_@}"
  mkfifo "$scratch/announcement"
  "$1" --listen 127.0.0.1:0 --data-dir "$scratch/data" --metrics-listen off --log-level error \
    >"$scratch/announcement" &
  server_pid=$!
  read -r _ _ TENSOROPS_ADDRESS <"$scratch/announcement" || die "the server did not start"
  export TENSOROPS_ADDRESS
}
