"""From raw text to tokens, windows and tags, and back."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from jbert_recipes.tasks.bio_decoding import best_tags, to_tags
from jbert_recipes.tasks.ner import Ner, NerRecipe
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.offsets import NO_OFFSET, encode_with_offsets
from jbert_recipes.tokens.tokenize import encode_texts

PARAGRAPH = "玉ねぎは皮をむき、食べやすい大きさに切ります。鍋に油を熱し、豚肉を中火で炒めます。" * 3
WRAPPED = "\r\n".join(PARAGRAPH[n : n + 25] for n in range(0, len(PARAGRAPH), 25))
PIECES = [
    "玉ねぎ",
    "先手",
    "を",
    "。",
    "😀",
    "👨‍🍳",
    "𠮷",
    "ｶﾞ",
    "ﾎﾞｳﾙ",
    "㍿",
    "1½",
    "e\u0301",
    "¨",
    "\0",
]
PIECES += [" ", "\u3000", "\r\n", "\n", "\x85", "\n- 2 -\n", "[MASK]", "<s>", "abc", WRAPPED]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["ours", "wide", "bert", "roberta", "modernbert", "words"])
def vocabulary(request, pretrained, others):
    kind = request.param
    if kind == "words":
        return load_vocabulary(str(others("modernbert"))).with_handling(Handling("none"))
    if kind == "wide":
        return load_vocabulary(str(pretrained)).with_handling(Handling("full_width"))
    return load_vocabulary(str(pretrained if kind == "ours" else others(kind)))


@settings(max_examples=60)
@given(st.lists(TEXTS, min_size=1, max_size=3), st.randoms())
def test_labels_on_token_boundaries_come_back_from_their_tags(vocabulary, texts, random):
    table = encode_with_offsets(texts, SentenceRules(), vocabulary)
    assert table["input_ids"] == encode_texts(texts, SentenceRules(), vocabulary)["input_ids"]
    gold = []
    for raw, row in zip(texts, table.to_pylist(), strict=True):
        spans = [own for own in zip(row["starts"], row["ends"], strict=True) if own[0] != NO_OFFSET]
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges)
        assert all(raw[a:b] and raw[a:b] == raw[a:b].strip() for a, b in spans)
        entities = []
        while spans:
            own, spans = spans[: (size := random.randint(1, 3))], spans[size:]
            if label := random.choice(["a", "b", None]):
                entities.append({"start": own[0][0], "end": own[-1][1], "label": label})
        gold.append({"entities": entities})
    ideal = Ner(["a", "b"], NerRecipe(), vocabulary.special).ideal(EncodedTexts.of([table]), gold)
    assert ideal == [{"entities": [e | {"score": 1} for e in own["entities"]]} for own in gold]


@settings(max_examples=40)
@given(TEXTS, TEXTS)
def test_a_word_is_found_where_it_is_whatever_stands_before_it(vocabulary, before, after):
    raw = f"{before}。先手。{after}"
    [row] = encode_with_offsets(["ｶﾞ\n- 1 -", raw], SentenceRules(), vocabulary).slice(1).to_pylist()
    start = len(before) + 1
    inside = [(a, b) for a, b in zip(row["starts"], row["ends"], strict=True) if a < start + 2]
    assert start in row["starts"]
    assert max(end for _, end in inside) in (start + 2, start + 3)


def test_a_word_across_a_wrap_and_a_page_number(pretrained):
    raw = WRAPPED.replace("\r\n", "\r\n- 2 -\r\n", 1)
    [row] = encode_with_offsets(
        [raw], SentenceRules(), load_vocabulary(str(pretrained))
    ).to_pylist()
    words = [raw[a:b] for a, b in zip(row["starts"], row["ends"], strict=True)]
    assert "".join("".join(words).replace("- 2 -", "").split()) == PARAGRAPH
    assert any("\r\n" in word for word in words)


@given(st.lists(st.integers(0, 400), min_size=1), st.integers(3, 70), st.floats(0, 0.5))
def test_each_token_is_in_one_windows_care(lengths, length, overlap):
    lengths = np.array(lengths)
    windows = Windows.over(lengths.cumsum() - lengths, lengths, length, overlap)
    _, own = windows.core_places(np.arange(len(windows.starts)))
    assert own.tolist() == list(range(lengths.sum()))
    assert windows.sizes.max() <= length - 2
    inner = windows.core_ends < lengths.cumsum().repeat(windows.counts)
    assert (windows.ends - windows.core_ends >= inner * (int(overlap * (length - 2)) // 2)).all()
    assert (windows.core_starts >= windows.starts).all()


def is_valid(tags):
    pairs = zip([0, *tags], tags, strict=False)
    return all(tag in (0, 1, 3) or before in (tag - 1, tag) for before, tag in pairs)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(0, 10**6))
def test_decoding_finds_the_likeliest_valid_sequence(lengths, seed):
    logits = np.random.default_rng(seed).normal(0, 2, (sum(lengths), 5))
    scores = log_softmax(logits, 1).astype(np.float32)
    costs = np.random.default_rng(seed).choice([0, 3], len(scores)).astype(np.float32)

    def total(tags, first):
        edges = [n for n in range(1, len(tags)) if tags[n] % 2 or tags[n - 1] > tags[n] == 0]
        return scores[first:][range(len(tags)), tags].sum() - costs[first:][edges].sum()

    expected = []
    for length in lengths:
        valid = filter(is_valid, product(range(5), repeat=length))
        expected += max(valid, key=lambda tags: total(tags, len(expected)))
    opens = np.array([n == 0 for length in lengths for n in range(length)])
    assert best_tags(scores, opens, costs).tolist() == expected


def test_a_long_stretch_with_no_sure_token_is_decoded_in_parts(monkeypatch):
    logits = np.random.default_rng(0).normal(0, 1, (1000, 5))
    logits[50::100, 0] = logits[51::100, 0] = 7  # likely, but not surely, outside an entity
    scores = np.minimum(log_softmax(logits, 1), -0.01).astype(np.float32)
    opens, costs = np.arange(1000) == 0, np.zeros(1000, np.float32)
    whole = best_tags(scores, opens, costs).tolist()
    monkeypatch.setattr("jbert_recipes.tasks.bio_decoding._LONGEST_SEARCH", 100)
    assert best_tags(scores, opens, costs).tolist() == whole
    monkeypatch.setattr("jbert_recipes.tasks.bio_decoding._LONGEST_SEARCH", 7)
    assert is_valid(best_tags(scores, opens, costs).tolist())


def test_cutting_a_word_costs_only_if_the_labels_never_do(others):
    vocabulary = load_vocabulary(str(others("bert")))  # which has a token for each character
    text = EncodedTexts.of(
        [encode_with_offsets(["人参を切る。"] * 50, SentenceRules(), vocabulary)]
    )
    assert text.in_word[:6].tolist() == [False, True, False, False, True, False]
    costs = []
    for end in (5, 4):
        task = Ner(["a"], NerRecipe(), vocabulary.special)
        task = task.resolve(text, [{"entities": [{"start": 3, "end": end, "label": "a"}]}] * 50)
        costs.append(task.recipe.word_cost)
    assert costs[0] > 3
    assert costs[1] == 0


def test_a_span_takes_the_tokens_it_cuts_and_the_longest_wins():
    starts, ends = np.array([0, 2, 4, 7]), np.array([2, 4, 6, 9])
    spans = [(0, 2, "a"), (1, 5, "b"), (6, 7, "a"), (7, 8, "a")]
    entities = [{"start": a, "end": b, "label": c} for a, b, c in spans]
    assert to_tags(entities, starts, ends, {"a": 0, "b": 1}).tolist() == [3, 4, 4, 1]
