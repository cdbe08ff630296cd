# JLBERT-FP-50%: that fraction of the training documents, the same steps, and a quarter of the batch.
based_on: jlbert-fp
fraction: 0.5
phases:
  0: {batch_size: 8192}
  1: {batch_size: 4096}
