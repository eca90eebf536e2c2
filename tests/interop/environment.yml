# The tools of `./dev interop`, which Debian does not package.
channels:
  - conda-forge
dependencies:
  - grpcurl
  - ml_dtypes
  - numpy
  - pip
  - python=3.11
  - scikit-build-core
