# WikiText-JA's NER protocol (section 4-2).
task: ner
split: {validation: 0.1, test: 0.1, method: exact}
epochs: 4
# The paper gives no value for these; they are the original BERT's.
length: 128
batch_size: 32
optimizer: adamw
learning_rates: [5.0e-5, 3.0e-5, 2.0e-5]
warmup: 0.1
dropout: 0.1
attention_dropout: 0.1
