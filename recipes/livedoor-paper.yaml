# JLBERT's livedoor protocol (section 3.5). Use it with `--data livedoor:PATH`, which drops each
# article's first three lines.
task: classify
text:
  unwrap: false
  split_at_stops: false # only a line break ends a sentence
split: {validation: 0.1, test: 0.1, method: exact}
length: 512
windows: first
batch_size: 32
learning_rates: [1.0e-3, 1.0e-4, 1.0e-5, 1.0e-6]
optimizer: adamw
weight_decay: 0 # which makes it Adam
# The paper gives no value for these; they are the original BERT's.
epochs: 3
warmup: 0.1
dropout: 0.1
attention_dropout: 0.1
