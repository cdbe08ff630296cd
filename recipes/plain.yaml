# BERT as it is usually trained: random weights, AdamW, dropout and 15% masking.
# It is there to compare `fast` with.
task: pretrain
model:
  attention: random
  embeddings: random
  dropout: 0.1
  attention_dropout: 0.1
mask_rate: 0.15
optimizer:
  name: adamw
  embedding_factor: 1
  weight_decay: 0.01
  warmup: 0.1
  decay: 0.9
keep_best: false
