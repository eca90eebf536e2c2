# shellcheck shell=bash disable=SC2034
# Installs the linters, and sorts the files given, or all of them, by language.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

apt_install "${lint_packages[@]}"
conda_environment lint "$root/scripts/lint-environment.yml"
linters=$cache_dir/lint/bin

cpp_files=() python_files=() shell_files=() proto_files=()
mapfile -d '' files < <(git ls-files -z --full-name --cached --others --exclude-standard -- "${@:-$root}")
((${#files[@]})) || die "no source file matches: $*"
cd "$root" || exit
for file in "${files[@]}"; do
  [[ -f $file ]] || continue
  case $file in
    *.cc | *.h) cpp_files+=("$file") ;;
    *.py | *.pyi) python_files+=("$file") ;;
    *.sh | dev | .ci/run | deploy/debian/p*) shell_files+=("$file") ;;
    *.proto) proto_files+=("$file") ;;
  esac
done
