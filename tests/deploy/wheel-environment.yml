# What `./dev deploy-test wheel` builds with. Python is the version that Debian 12 has.
channels:
  - conda-forge
dependencies:
  - pip
  - pybind11=3.1
  - python=3.11
  - scikit-build-core=1.1
