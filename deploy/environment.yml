# The stack of `./dev --conda` and of the image.
channels:
  - conda-forge
dependencies:
  - gcc=15.3
  - gxx=15.3
  - ccache=4
  - cmake=4
  - ninja=1
  - pkg-config
  - benchmark=1.9
  - cli11=2.7
  - eigen=5.0
  - gtest=1.18
  - libabseil=20260526
  - libgrpc=1.83
  - libhwy=1.4
  - libprotobuf=7.35
  - libsqlite=3
  - prometheus-cpp=1.3
  - pybind11=3.1
  - spdlog=1.17
  - tbb-devel=2023.1
  - zlib=1.3
  - python=3.11
  - grpcio=1.83
  - hypothesis=6
  - numpy=2.4
  - protobuf=7.35
  - pytest=9
