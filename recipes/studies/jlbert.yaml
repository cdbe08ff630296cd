# JLBERT's comparison at the paper's scale, with its published figures.
task: study
title: "JLBERT: from scratch, or further pretrained?"
inputs:
  corpus: # civil judgments
  data: # livedoor:PATH
  general: # the Kyoto BERT, BASE WWM
arms:
  general: {model: $general}
  sc: {recipe: jlbert-sc, corpus: $corpus}
  fp: {recipe: jlbert-fp, corpus: $corpus, init: general}
  fp-50: {recipe: jlbert-fp-50, corpus: $corpus, init: general}
  fp-25: {recipe: jlbert-fp-25, corpus: $corpus, init: general}
tasks:
  livedoor: {data: $data, recipe: livedoor-paper}
baseline: general
comparisons: [[fp, sc]]
domain: $corpus
published:
  accuracies: # Table 1
    sc: {train_mlm_accuracy: 0.8140, test_mlm_accuracy: 0.7891, train_nsp_accuracy: 0.9977, test_nsp_accuracy: 0.9914}
    fp: {train_mlm_accuracy: 0.8319, test_mlm_accuracy: 0.8054, train_nsp_accuracy: 0.9979, test_nsp_accuracy: 0.9921}
    fp-50: {train_mlm_accuracy: 0.8119, test_mlm_accuracy: 0.7834, train_nsp_accuracy: 0.9958, test_nsp_accuracy: 0.9893}
    fp-25: {train_mlm_accuracy: 0.8158, test_mlm_accuracy: 0.7806, train_nsp_accuracy: 0.9976, test_nsp_accuracy: 0.9888}
  scores/livedoor: # Table 2
    general: {accuracy: 0.9512}
    sc: {accuracy: 0.9512}
    fp: {accuracy: 0.9322}
  along: # Table 3, each step beside the nearest of ours
    fp/2/0%: {step: 0, test_mlm_accuracy: 0.2929, test_nsp_accuracy: 0.9126}
    fp/2/75%: {step: 1190, test_mlm_accuracy: 0.7997, test_nsp_accuracy: 0.9914}
    fp/2/88%: {step: 1390, test_mlm_accuracy: 0.8024, test_nsp_accuracy: 0.9918}
    fp/2/100%: {step: 1563, test_mlm_accuracy: 0.8054, test_nsp_accuracy: 0.9921}
    sc/2/0%: {step: 0, test_mlm_accuracy: 0.2824, test_nsp_accuracy: 0.9213}
    sc/2/75%: {step: 1190, test_mlm_accuracy: 0.7835, test_nsp_accuracy: 0.9906}
    sc/2/88%: {step: 1390, test_mlm_accuracy: 0.7863, test_nsp_accuracy: 0.9902}
    sc/2/100%: {step: 1563, test_mlm_accuracy: 0.7891, test_nsp_accuracy: 0.9914}
  corpora: # Table 4
    corpus: {documents: 170320, sentences: 23789799, sentences_over_4096_bytes: 2055, cut_anywhere: 21}
  tokens: # Tables 5, 6 and 7
    sc/train: {documents: 167109, sentences: 21411914, tokens_per_sentence: 48.15, unknown: 402418, unknown_percent: 0.0390, sentences_over_128_tokens: 1449694, sentences_over_512_tokens: 15830}
    sc/test: {documents: 3301, sentences: 2378943, tokens_per_sentence: 47.83, unknown: 49107, unknown_percent: 0.0432, sentences_over_128_tokens: 143383, sentences_over_512_tokens: 1365}
    sc/all: {documents: 170320, sentences: 23790857, tokens_per_sentence: 48.12, unknown: 451525, unknown_percent: 0.0394, sentences_over_128_tokens: 1593077, sentences_over_512_tokens: 17195}
    fp/train: {documents: 167109, sentences: 21411914, tokens_per_sentence: 50.15, unknown: 4543996, unknown_percent: 0.4232, sentences_over_128_tokens: 1604348, sentences_over_512_tokens: 18768}
    fp/test: {documents: 3301, sentences: 2378943, tokens_per_sentence: 49.28, unknown: 533412, unknown_percent: 0.4550, sentences_over_128_tokens: 155306, sentences_over_512_tokens: 1550}
    fp/all: {documents: 170320, sentences: 23790857, tokens_per_sentence: 50.06, unknown: 5077408, unknown_percent: 0.4263, sentences_over_128_tokens: 1759654, sentences_over_512_tokens: 20318}
    fp-50/train: {documents: 83282, sentences: 10706044, tokens_per_sentence: 50.06, unknown: 2277995, unknown_percent: 0.4251, sentences_over_128_tokens: 801359, sentences_over_512_tokens: 9459}
    fp-25/train: {documents: 41508, sentences: 5353046, tokens_per_sentence: 50.02, unknown: 1139966, unknown_percent: 0.4257, sentences_over_128_tokens: 401617, sentences_over_512_tokens: 4693}
  data/livedoor: # Table 10
    train: {documents: 5893, classes: 9}
    validation: {documents: 737, classes: 9}
    test: {documents: 737, classes: 9}
