# The tools and libraries of `./dev interop`, which Debian does not package.
channels:
  - conda-forge
dependencies:
  - grpcurl
  - jax
  - jaxlib=*=cpu*
  - ml_dtypes
  - numpy
  - pandas
  - pip
  - pyarrow
  - python=3.11
  - pytorch-cpu
  - scikit-build-core
