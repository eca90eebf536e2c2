# A peer of the benchmarks. Each has its own environment, as their newest builds conflict.
channels: [conda-forge]
dependencies:
  - python>=3.11
  - numpy
  - ml_dtypes
  - onnxruntime>=1.26=*cpu*
  - onnx
