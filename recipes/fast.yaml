# The default for `jbert pretrain`: the lowest held-out loss for the time spent.
# Every key here has its default; docs/recipes.md says how each `auto` is resolved.
task: pretrain
size: auto
model:
  attention: neighbour
  embeddings: cooccurrence
  dropout: auto
mask_rate: 0.3
optimizer:
  name: muon
  learning_rate: auto
  weight_decay: auto
phases:
  - {length: 128, share: 0.9}
  - {length: 512, share: 0.1}
keep_best: auto
