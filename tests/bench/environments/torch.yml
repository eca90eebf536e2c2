# A peer of the benchmarks. Each has its own environment, as their newest builds conflict.
channels: [conda-forge]
dependencies:
  - python=3.13
  - numpy=2.5
  - ml_dtypes
  - pytorch-cpu=2.14
  - matplotlib-base  # The driver and NumPy run here too.
