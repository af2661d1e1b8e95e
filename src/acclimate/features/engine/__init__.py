"""SigLIP and DINOv2 on any CPU, in ONNX Runtime, straight from their publishers' weights."""
