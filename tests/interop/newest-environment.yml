# The newest Python that has NumPy. `./dev interop` tries the package on it too.
channels:
  - conda-forge
dependencies:
  - numpy=2.5
  - pip
  - pybind11=3.1
  - python=3.15
  - scikit-build-core=1.1
