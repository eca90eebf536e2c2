# shellcheck shell=bash
# ./dev bench [durable | kernels | costs | calls | files | backups | shards] [OPTION...]
# See docs/performance.md.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

# run MODULE ENVIRONMENTS TARGETS [OPTION...]
run() {
  local peer
  for peer in $2; do
    conda_environment "bench-$peer" "$root/tests/bench/environments/$peer.yml"
  done
  configure ON
  # shellcheck disable=SC2086
  build $3
  "$cache_dir/bench-torch/bin/python" -m "$1" "${@:4}"
}

kernels() { run kernels "torch jax onnxruntime" tensorops_bench_core "$@"; }
costs() { run kernels.costs torch tensorops_bench_core "$@"; }
calls() {
  run calls "torch servers valkey tensorflow" \
    "tensorops-server tensorops-cli tensorops-python call_bench" "$@"
}
files() {
  conda_environment bench-torch "$root/tests/bench/environments/torch.yml"
  configure ON
  build tensorops-server tensorops-cli tensorops-python
  PYTHONPATH+=:$root/tests "$python" -m files "$@"
}
backups() {
  configure ON
  build tensorops-server tensorops-cli tensorops-python
  PYTHONPATH+=:$root/tests "$python" -m backups "$@"
}
durable() {
  install_rocksdb
  configure ON
  build tensorops-server tensorops-cli tensorops-python durable_peers
  PYTHONPATH+=:$root/tests "$python" -m durable "$@"
}
shards() {
  configure ON
  build tensorops-server tensorops-python
  PYTHONPATH+=:$root/tests "$python" -m shards "$@"
}

export TENSOROPS_BENCH_CORE=$build_dir/tests/bin/tensorops_bench_core.so
export TENSOROPS_BENCH_ENVIRONMENTS=$cache_dir TENSOROPS_BENCH_PYTHON=$python TENSOROPS_BIN_DIR=$bin_dir
export PYTHONPATH=$root/tests/bench:$build_dir/python PYTHONDONTWRITEBYTECODE=1
# These would hold NumPy to an older instruction set.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE

case ${1:-} in
  durable | kernels | costs | calls | files | backups | shards) "$@" ;;
  "")
    durable --gib 2
    kernels --chart "$root/docs/kernels.svg"
    calls "${@:2}"
    ;;
  *) die "bench takes durable, kernels, costs, calls, files, backups or shards, and then their options; not '$1'" ;;
esac
