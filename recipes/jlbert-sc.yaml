# JLBERT-SC: BERT-base from scratch. docs/papers.md maps the paper to these keys.
task: pretrain
size: base
text:
  unwrap: false # the paper's text was not wrapped; set true for text from PDFs
  normalise: full_width
  analyser: jumanpp
vocabulary: {size: 32000}
model: {attention: random, embeddings: random, dropout: 0.1, attention_dropout: 0.1}
deduplicate: false
split: {test: 0.1}
instances: packed
mask_rate: 0.15
whole_words: false
nsp: true
nsp_weight: 1
negatives: other_document
optimizer:
  name: lamb
  schedule: square_root
  beta2: 0.999
  weight_decay: 0.01
  embedding_factor: 1
# Table 9. A warm-up is a fraction of its phase, so that it shrinks with --steps.
phases:
  - length: 128
    steps: 7038
    share: 0.8183
    batch_size: 32768
    learning_rate: 6.0e-3
    warmup: 0.2843 # 2,000 steps
    max_masks: 20
  - length: 512
    steps: 1563
    share: 0.1817
    batch_size: 16384
    learning_rate: 4.0e-3
    warmup: 0.128 # 200 steps
    max_masks: 80
    tests_along: 7 # Table 3
keep_best: false
score_train: true # Table 1
test_tokens: 200000000 # all of the paper's test set
