# The same five arms on recipes: --corpus recipes:PATH --data recipe_ner:PATH.
based_on: wikitext-ja-shogi
title: "WikiText-JA: recipes"
published:
  corpora: # Table 1
    corpus: {lines: 11788955, words: 214058693, characters: 529672344}
  data/ner: # Table 2
    train: {sentences: 1614, words: 34802, entities: 14058, classes: 8}
    validation: {sentences: 66, words: 1326, entities: 527, classes: 8}
    test: {sentences: 67, words: 1345, entities: 597, classes: 8}
  scores/ner: # Table 4
    wikitext: {precision: 0.874, recall: 0.899, f1: 0.886}
    domain: {precision: 0.899, recall: 0.922, f1: 0.910}
    wikipedia: {precision: 0.906, recall: 0.922, f1: 0.914}
    random+domain: {precision: 0.903, recall: 0.920, f1: 0.912}
    wikitext+domain: {precision: 0.907, recall: 0.925, f1: 0.916}
