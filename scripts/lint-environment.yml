# The linters that Debian does not package, or packages too old.
# Python is the oldest that the package supports.
channels:
  - conda-forge
dependencies:
  - buf=1.66
  - mypy=2.3
  - numpy=2.4
  - python=3.11
  - ruff=0.16
  - shellcheck=0.11
