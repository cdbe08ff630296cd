# WikiText-JA's pretraining. Give a --corpus for the general text and one for the domain's, and
# KyTea's model as text.dictionary. docs/papers.md maps the paper to these keys.
task: pretrain
size: base
steps: 200000
text:
  unwrap: false
  normalise: full_width
  analyser: kytea
deduplicate: false
vocabulary: {size: 32000}
phases:
  - {length: 128, share: 1, batch_size: 32, max_masks: 20}
nsp: true
nsp_weight: 1
keep_best: false
# The paper gives no value for these; they are the original BERT's.
model: {attention: random, embeddings: random, dropout: 0.1, attention_dropout: 0.1}
instances: packed
mask_rate: 0.15
optimizer:
  name: adamw
  learning_rate: 1.0e-4
  beta2: 0.999
  weight_decay: 0.01
  embedding_factor: 1
  warmup: 0.05 # 10,000 steps
  decay: 1
# The paper holds nothing out.
split: {test: 0.01}
