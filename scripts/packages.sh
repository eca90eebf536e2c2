# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that ./dev installs. GCC and CMake are not among them, since
# Debian 12 has versions that are too old.

build_packages=(
  binutils
  ccache
  libabsl-dev
  libc6-dev
  libcli11-dev
  libeigen3-dev
  libgrpc++-dev
  libhwy-dev
  libprotobuf-dev
  libspdlog-dev
  libsqlite3-dev
  libtbb-dev
  libxxhash-dev
  ninja-build
  nlohmann-json3-dev
  pkg-config
  prometheus-cpp-dev
  protobuf-compiler
  protobuf-compiler-grpc
  pybind11-dev
  python3-dev
  python3-numpy
  python3-venv
  zlib1g-dev
)

test_packages=(
  libgtest-dev
  nginx-light
  openssl
  python3-distributed
  python3-grpcio
  python3-hypothesis
  python3-protobuf
  python3-pytest
  strace
  xxhash
)

lint_packages=(
  clang-format-22
  clang-tidy-22
  git
)
