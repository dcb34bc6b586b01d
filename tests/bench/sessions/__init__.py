"""Benchmarks of whole sessions of ONNX Runtime, at shapes that change."""
