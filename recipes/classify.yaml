# The default for `jbert classify`. Every key here has its default.
task: classify
windows: document
batch_size: auto
epochs: auto
optimizer: auto
learning_rates: auto
