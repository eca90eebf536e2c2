"""Times the core beside NumPy, PyTorch, JAX and ONNX Runtime."""
