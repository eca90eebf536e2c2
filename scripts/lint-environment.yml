# The linters that Debian does not package, or packages too old.
channels:
  - conda-forge
dependencies:
  - buf=1.66
  - mypy=2.3
  - numpy=2.5
  - python=3.14
  - ruff=0.16
  - shellcheck=0.11
