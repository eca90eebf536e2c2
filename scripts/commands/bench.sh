# shellcheck shell=bash
# ./dev bench [kernels] [OPTION...]: see docs/performance.md.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

for peer in torch jax onnxruntime; do
  conda_environment "bench-$peer" "$root/tests/bench/environments/$peer.yml"
done
configure ON
build tensorops_bench_core

export TENSOROPS_BENCH_CORE=$build_dir/tests/bin/tensorops_bench_core.so
export TENSOROPS_BENCH_ENVIRONMENTS=$cache_dir PYTHONPATH=$root/tests/bench PYTHONDONTWRITEBYTECODE=1
# These would hold NumPy to an older instruction set.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
[[ ${1:-} != kernels ]] || shift
exec "$cache_dir/bench-torch/bin/python" -m kernels "$@"
