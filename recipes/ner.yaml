# The default for `jbert ner`. Every key here has its default.
task: ner
length: 128
windows: auto
batch_size: auto
epochs: auto
optimizer: auto
learning_rates: auto
