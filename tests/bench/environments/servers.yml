# A peer of the benchmarks. Each has its own environment, as their newest builds conflict.
channels: [conda-forge]
dependencies:
  - python=3.14
  - numpy
  - grpcio=1.78
  - pyarrow=23
  - libarrow-flight=23
