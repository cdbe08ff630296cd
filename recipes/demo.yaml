# `fast`, small and short enough to finish in seconds on the built-in sample.
task: pretrain
size: tiny
steps: 150
