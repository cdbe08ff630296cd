"""On the real corpora, where they are at hand."""

import re
from collections import Counter

from test_tokens import learn, stock_ids, tokenized, words_of
from transformers import AutoTokenizer

from jbert_recipes import load_corpus
from jbert_recipes.text.sentences import SentenceRules, split_sentences
from jbert_recipes.tokens.selection import select_splits
from jbert_recipes.tokens.stream import to_streams
from jbert_recipes.tokens.tokenize import to_ids


def test_livedoor_has_its_articles_and_few_are_taken_for_wrapped(real_data):
    articles = load_corpus(f"livedoor:{real_data / 'livedoor.tar.xz'}")
    assert sorted(Counter(articles["label"]).values()) == [
        511,
        770,
        842,
        864,
        870,
        870,
        870,
        870,
        900,
    ]
    joined = sum(
        split_sentences(text, SentenceRules()) != split_sentences(text, SentenceRules(unwrap=False))
        for text in articles["text"]
    )
    assert joined < 0.002 * len(articles)


def test_judgments_become_whole_sentences_with_stocks_ids(real_data, tmp_path):
    corpus, model = (
        f"judgments:{real_data / 'judgments.tar.xz'}",
        real_data / "vocabularies/tohoku_v3",
    )
    texts = list(load_corpus(corpus)["text"])
    assert len(texts) == 11_732
    sentences = [s for text in texts for s in split_sentences(text, SentenceRules())]
    assert not [s for s in sentences if re.fullmatch(r"- ?\d+ ?-", s)]
    long = [sentence for sentence in sentences if len(sentence) > 30]
    assert sum(sentence[-1] in "。）" for sentence in long) > 0.96 * len(long)

    ids, stock = tokenized(corpus, model, tmp_path / "out"), AutoTokenizer.from_pretrained(model)
    for row in range(0, len(texts), 50):
        assert ids[row]["input_ids"] == stock_ids(stock, texts[row])


def test_a_learnt_vocabulary_covers_held_out_text_even_from_a_small_corpus(real_data, jsonl):
    texts = list(load_corpus(f"judgments:{real_data / 'judgments.tar.xz'}")["text"])
    corpus = jsonl({"text": text} for text in texts[::60])
    words, vocabulary = words_of(corpus), learn(corpus)
    streams = to_streams(to_ids(words, vocabulary, 1), select_splits(words, 0.1, 0))
    assert streams.test.statistics(vocabulary.special)["unknown_rate"] < 0.001
