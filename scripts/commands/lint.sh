# shellcheck shell=bash
# Runs every linter, and fails at the end if any of them did.
# shellcheck source=scripts/sources.sh
source "$(dirname "$0")/../sources.sh"

failed=()

# check NAME COMMAND...
check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

check layers "$python" scripts/layers.py "$root"
if ((${#python_files[@]})); then
  check "ruff format" "$linters/ruff" format --quiet --diff "${python_files[@]}"
  check "ruff check" "$linters/ruff" check --quiet "${python_files[@]}"
  check mypy "$linters/mypy" --cache-dir "$cache_dir/mypy"
fi
((${#shell_files[@]} == 0)) || check shellcheck "$linters/shellcheck" -x "${shell_files[@]}"
((${#proto_files[@]} == 0)) || check buf "$linters/buf" lint
if ((${#cpp_files[@]})); then
  check clang-format clang-format-22 --dry-run --Werror "${cpp_files[@]}"
  install_rocksdb # The benchmark that includes its headers is linted too.
  configure ON
  build codegen # clang-tidy reads the generated headers.
  check clang-tidy "$python" scripts/tidy.py "$build_dir" "$cache_dir/tidy" "${cpp_files[@]}"
fi

((${#failed[@]} == 0)) || die "these checks failed: ${failed[*]}"
