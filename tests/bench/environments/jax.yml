# A peer of the benchmarks. Each has its own environment, as their newest builds conflict.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy=2.5
  - ml_dtypes
  - jax=0.10
  - jaxlib=0.10=*cpu*
