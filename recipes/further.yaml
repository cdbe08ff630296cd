# The default for `jbert pretrain --init MODEL`. Whenever a run starts from a trained model, these
# also stand in for the keys that its recipe leaves out.
task: pretrain
init: required
mask_rate: 0.3
nsp: auto # only if the model has a trained NSP head
optimizer:
  name: adamw
  learning_rate: auto
  embedding_factor: 1
  weight_decay: 0.01
phases:
  - {length: auto, share: 1} # the model's own limit
test_tokens: 100000
