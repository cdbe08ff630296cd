# `wikitext-ja-recipe` for a CPU. docs/reruns.md has the command and the results.
based_on: wikitext-ja-recipe
description: >-
  WikiText-JA's comparison with tiny models. Wikipedia's articles about Kyoto stand in for all of
  Wikipedia, the longest of them for WikiText-JA, and captions of cooking videos for recipes.
pretraining:
  size: tiny
  steps: 500
  snapshots: 1
  vocabulary: {size: 8000}
  # From random weights, so short a run would not get past the words' frequencies.
  model: {attention: neighbour, embeddings: cooccurrence, attention_dropout: 0}
  phases: {0: {candidates: all}}
  optimizer: {learning_rate: 2.0e-3}
arms:
  wikipedia: {epochs: null, steps: 1500}
tasks:
  # Four epochs of 100 sentences are only 16 steps.
  ner: {folds: 5, epochs: 12, batch_size: 8, learning_rates: 1.0e-3, max_unknown_rate: 0.2}
