"""`jbert export`: a fine-tuned model as an ONNX graph, and the checks that it still answers well."""
