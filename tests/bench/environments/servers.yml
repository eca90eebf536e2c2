# A peer of the benchmarks. Each has its own environment, as their newest builds conflict.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy
  - grpcio
  - pyarrow=25
  - libarrow-flight=25
