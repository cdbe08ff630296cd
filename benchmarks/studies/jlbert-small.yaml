# `jlbert` for a CPU. docs/reruns.md has the command and the results.
based_on: jlbert
description: >-
  JLBERT's comparison with tiny models. A model pretrained on Wikipedia articles about Kyoto stands
  in for the Kyoto BERT, Supreme Court judgments for the paper's, and MeCab for Juman++.
pretraining:
  size: tiny
  steps: 2000
  text: {unwrap: true, normalise: full_width, analyser: mecab}
  vocabulary: {size: 12000}
  # From random weights, so short a run would not get past the words' frequencies.
  model: {attention: neighbour, embeddings: cooccurrence, attention_dropout: 0}
  test_tokens: 60000
  phases:
    0: {batch_size: 32, candidates: all}
    1: {batch_size: 8, candidates: all}
arms:
  general:
    model:
    corpus: $general
    recipe: jlbert-sc
    phases: {1: {length: 128, batch_size: 32, max_masks: 20, tests_along: 0}} # as the Kyoto BERT's
  fp-50: {phases: {0: {batch_size: 8}, 1: {batch_size: 2}}}
  fp-25: {phases: {0: {batch_size: 8}, 1: {batch_size: 2}}}
tasks:
  livedoor: {length: 128, learning_rates: 1.0e-3, attention_dropout: 0}
