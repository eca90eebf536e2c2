# shellcheck shell=bash
# Formats the C++ and Python files.
# shellcheck source=scripts/sources.sh
source "$(dirname "$0")/../sources.sh"

((${#cpp_files[@]} == 0)) || clang-format-22 -i "${cpp_files[@]}"
if ((${#python_files[@]})); then
  "$linters/ruff" check --quiet --select I --fix "${python_files[@]}"
  "$linters/ruff" format --quiet "${python_files[@]}"
fi
