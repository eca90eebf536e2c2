# shellcheck shell=bash
# The long tests of docs/reliability.md. Arguments choose among: faults, races and the fuzzers.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"

[[ $stack == system ]] || die "soak makes its own builds, so it takes no --$stack"
fuzz_seconds=${TENSOROPS_FUZZ_SECONDS:-600}

# instrumented PRESET TARGET builds with Clang, in build-PRESET/.
instrumented() {
  apt_install clang-22 libclang-rt-22-dev
  local build_dir=$root/build-$1
  configure ON "$1"
  build "$2"
}

faults() {
  configure ON
  build tensorops-server store_test
  TENSOROPS_SOAK=1 "$build_dir/tests/bin/store_test" --gtest_brief=1 2>/dev/null
  TENSOROPS_SOAK=1 TENSOROPS_BIN_DIR=$bin_dir PYTHONPATH=$root/tests PYTHONDONTWRITEBYTECODE=1 \
    "$python" -m pytest -q -s "$root"/tests/server/test_{durability,exactly_once,overload}.py
}

races() {
  local repeats=3
  instrumented races store_test
  TSAN_OPTIONS=halt_on_error=1 \
    "$root/build-races/tests/bin/store_test" --gtest_brief=1 --gtest_repeat=$repeats
  echo "figure: ThreadSanitizer: $repeats repeats, no reports"
}

# fuzz NAME runs a process on each core. The corpus that they share, their logs and any input that
# fails are kept under build-fuzz/corpus/.
fuzz() {
  instrumented fuzz "$1_fuzzer"
  local folder=$root/build-fuzz/corpus/$1 dictionary=$root/tests/fuzz/$1.dict job failed=0
  local options=("-max_total_time=$fuzz_seconds" -timeout=30 -max_len=1024 -len_control=0
    "-artifact_prefix=$folder-" -verbosity=0 -close_fd_mask=2 -print_funcs=0 -print_final_stats=1
    # Each of these would take more time than the inputs do. Leaks are still sought at the end.
    -entropic=0 -detect_leaks=0 -reload=30)
  [[ ! -f $dictionary ]] || options+=("-dict=$dictionary")
  mkdir -p "$folder"
  local jobs=() logs=()
  for job in $(seq "$(nproc)"); do
    logs+=("$folder.$job.log")
    # A data folder in memory has no syncs to wait for.
    TMPDIR=/dev/shm ASAN_OPTIONS=malloc_context_size=2 \
      "$root/build-fuzz/bin/$1_fuzzer" "$folder" "${options[@]}" 2>"${logs[-1]}" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  if ((failed)); then
    tail -n 60 "${logs[@]}" >&2
    die "the $1 fuzzer found a fault"
  fi
  local inputs
  inputs=$(awk '/number_of_executed_units/ { sum += $2 } END { print sum }' "${logs[@]}")
  echo "figure: fuzzer $1: $inputs inputs in $fuzz_seconds s on ${#jobs[@]} cores, no faults"
}

(($#)) || set -- faults races wire request folder npy
for part; do
  say "Soak: $part"
  case $part in
    faults | races) "$part" ;;
    wire | request | folder | npy) fuzz "$part" ;;
    *) die "soak has no part '$part': choose from faults, races, wire, request, folder and npy" ;;
  esac
done
