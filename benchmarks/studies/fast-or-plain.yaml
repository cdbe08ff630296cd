# Does the lower MLM loss of `fast` carry over to tasks? docs/scores.md has the results.
task: study
title: fast against plain, at equal time
inputs: {corpus: , stockmark: , medtxt: }
pretraining: {size: tiny, minutes: 3, vocabulary: {size: 12000}, test_tokens: 50000}
arms:
  plain: {corpus: $corpus, recipe: plain}
  fast: {corpus: $corpus, recipe: fast}
tasks:
  Stockmark: {data: $stockmark, epochs: 2}
  MedTxt-CR: {data: $medtxt}
no_pretraining: false
