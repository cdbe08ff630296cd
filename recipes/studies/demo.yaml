# A study in seconds, on the built-in synthetic sample.
task: study
title: A study of the synthetic sample
pretraining: {size: tiny, steps: 60, test_tokens: 5000}
fine_tuning: {epochs: 1}
domain_tokens: 5000
arms:
  plain: {corpus: sample, recipe: plain}
  fast: {corpus: sample, snapshots: 1}
tasks:
  entities: {data: sample, task: ner}
