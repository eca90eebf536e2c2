# The tools and libraries of `./dev interop`, which Debian does not package. Python is the newest
# that has both JAX and PyTorch.
channels:
  - conda-forge
dependencies:
  - grpcurl
  - jax
  - jaxlib=*=cpu*
  - ml_dtypes
  - numpy=2.5
  - pandas
  - pip
  - pyarrow
  - pybind11=3.1
  - python=3.13
  - pytorch-cpu
  - scikit-build-core=1.1
