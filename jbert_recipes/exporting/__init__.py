"""`jbert export`: a fine-tuned model as an ONNX graph, and its checks."""
