# WikiText-JA's five arms on shogi commentary, at the paper's scale, with its published figures.
task: study
title: "WikiText-JA: shogi commentary"
inputs:
  corpus: # shogi_commentary:PATH
  data: # shogi_ner:PATH
  wikitext: # from `jbert dataset wikitext_ja`
  wikipedia: # from `jbert dataset wikipedia_ja`
  random: # from `jbert dataset wikipedia_ja --match wikitext_ja`
  kytea: # KyTea's model
pretraining:
  recipe: wikitext-ja
  text: {dictionary: $kytea}
  snapshots: 3 # for the comparison along pretraining that the paper leaves to future work
arms:
  wikitext: {corpus: $wikitext}
  domain: {corpus: $corpus}
  wikipedia: {corpus: $wikipedia, epochs: 30}
  random+domain: {corpus: [$random, $corpus]}
  wikitext+domain: {corpus: [$wikitext, $corpus]}
tasks:
  ner: {data: $data, recipe: ner-paper}
baseline: wikipedia
comparisons:
  - [wikitext+domain, wikitext]
  - [wikitext+domain, domain]
  - [wikitext+domain, random+domain]
domain: $corpus
published:
  corpora: # Table 1
    wikitext: {lines: 556262, words: 14956507, characters: 37347202}
    random: {lines: 835595, words: 13972443, characters: 37344631}
    corpus: {lines: 741405, words: 11676046, characters: 25952440}
  data/ner: # Table 2, which has the two corpora's numbers of classes the wrong way round
    train: {sentences: 1178, words: 23368, entities: 8432, classes: 21}
    validation: {sentences: 235, words: 3369, entities: 1266, classes: 21}
    test: {sentences: 225, words: 3375, entities: 1540, classes: 21}
  scores/ner: # Table 3
    wikitext: {precision: 0.851, recall: 0.805, f1: 0.827}
    domain: {precision: 0.857, recall: 0.789, f1: 0.822}
    wikipedia: {precision: 0.871, recall: 0.819, f1: 0.844}
    random+domain: {precision: 0.863, recall: 0.804, f1: 0.832}
    wikitext+domain: {precision: 0.867, recall: 0.826, f1: 0.846}
