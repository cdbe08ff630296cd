# The default for `jbert classify`. Every key has its default here.
task: classify
length: 512
batch_size: 16
epochs: auto
learning_rates: auto
