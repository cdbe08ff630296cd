import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from datasets import load_dataset
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, BertTokenizer

from jbert_recipes import JbertError, tokenize
from jbert_recipes.corpus import reading
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources import resolve as sources
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.storage import shards
from jbert_recipes.storage.cache import cache_root
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules, split_sentences
from jbert_recipes.tokens import tokenize as tokenizing
from jbert_recipes.tokens.bpe import learn_vocabulary
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import select_splits
from jbert_recipes.tokens.stream import to_streams
from jbert_recipes.tokens.vocab_txt import SPECIAL_TOKENS, WordPieceVocabulary
from jbert_recipes.tokens.vocabulary import ModelLimits


def documents_of(corpus):
    return reading.read_documents(sources.find_source(corpus), ReadOptions())


def words_of(corpus, **rules):
    return tokenizing.to_words(documents_of(corpus), SentenceRules(**rules), Handling(), 1)


def learn(corpus, size=32_000):
    words = words_of(corpus)
    return learn_vocabulary(
        documents_of(corpus), words, select_splits(words, 0.1, 0), Handling(), size, 3
    )


def entries_of(vocabulary, folder):
    vocabulary.save(folder, ModelLimits(512))
    return (folder / "vocab.txt").read_text("utf-8").splitlines()


def tokenized(corpus, model, out, **options):
    tokenize(corpus, model=model, out=out, **options)
    return load_dataset(str(out), split="train", cache_dir=str(out.parent / "datasets"))


def stock_ids(tokenizer, text):
    sentences = split_sentences(text, SentenceRules())
    return [tokenizer(sentence, add_special_tokens=False).input_ids for sentence in sentences]


@pytest.fixture(scope="module")
def stock(pretrained):
    return AutoTokenizer.from_pretrained(pretrained)


def test_workers_give_stocks_ids_in_order(sample, pretrained, stock, jsonl, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 20_000)
    odd = ["", "ｶﾞｽ代は１½倍の㍿。", "𠮷野家 で　食べた。\x1fA\u1680B", "a" * 150, "\u200b", "´ ゛"]
    rows = [{"id": str(n), "text": t} for n, t in enumerate([*odd, *(r["text"] for r in sample)])]
    dataset = tokenized(jsonl(rows), pretrained, tmp_path / "出力", workers=2)
    assert dataset.to_list() == [
        {"id": row["id"], "input_ids": stock_ids(stock, row["text"])} for row in rows
    ]


@given(text=st.text(st.sampled_from("あがアー玉ねぎ先手ｶﾞ㍿aZ1１。、#@ 　\t\x1f𠮷´"), max_size=40))
def test_any_sentence_gets_stocks_ids(pretrained, stock, text):
    vocabulary = load_vocabulary(str(pretrained))
    for sentence in split_sentences(text, SentenceRules()):
        ours = [
            n for ids in vocabulary.encode(Handling().segment([sentence])[0].split()) for n in ids
        ]
        assert ours == stock(sentence, add_special_tokens=False).input_ids


@pytest.mark.parametrize("foreign", [False, True])
def test_special_token_strings_are_text(pretrained, stock, jsonl, tmp_path, foreign):
    model = pretrained
    if foreign:
        BertTokenizer(stock.get_vocab()).save_pretrained(model := tmp_path / "foreign")
    [row] = tokenized(jsonl([{"text": "先手は[MASK]と[SEP]。"}]), model, tmp_path / "out")
    assert not {stock.mask_token_id, stock.sep_token_id} & set(row["input_ids"][0])


def test_a_foreign_tokenizer_keeps_its_own_settings(stock, jsonl, tmp_path):
    foreign = BertTokenizer(stock.get_vocab(), do_lower_case=True)
    foreign.save_pretrained(tmp_path / "foreign")
    text = "先手がABCと指した。後手は投了した。"
    [row] = tokenized(jsonl([{"text": text}]), tmp_path / "foreign", tmp_path / "out")
    assert row["input_ids"] == stock_ids(foreign, text) != stock_ids(stock, text)


def test_the_analyser_runs_again_only_when_something_changed(jsonl, monkeypatch):
    calls, segment = [], Handling.segment
    monkeypatch.setattr(Handling, "segment", lambda h, s: calls.append(s) or segment(h, s))
    corpus = jsonl([{"text": "一度だけ分かち書きする。"}])
    for extra in ("一", "度"):
        tokenizing.to_ids(words_of(corpus), WordPieceVocabulary([*SPECIAL_TOKENS, extra]), 1)
    assert len(calls) == 1
    words_of(corpus, unwrap=False)
    words_of(jsonl([{"text": "文が変わった。"}]))
    monkeypatch.setattr(Handling, "versions", lambda _: {"unidic-lite": "9"})
    words_of(corpus)
    assert len(calls) == 4


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_cache_is_its_owners_alone():
    assert stat.S_IMODE(cache_root().stat().st_mode) == 0o700


def test_a_dataset_folder_is_never_overwritten(pretrained, jsonl, tmp_path):
    first = tokenize(jsonl([{"text": "一つ目。"}]), model=pretrained, out=tmp_path / "out")
    assert tokenize(tmp_path / "rows.jsonl", model=pretrained, out=tmp_path / "out") == first
    with pytest.raises(JbertError, match="already holds"):
        tokenize(jsonl([{"text": "二つ目。"}]), model=pretrained, out=tmp_path / "out")


def test_the_vocabulary_is_the_same_in_every_process(tmp_path):
    code = "from test_tokens import learn; print(learn('sample', 900).sha256)"
    fresh = os.environ | {"HF_HOME": str(tmp_path), "PYTHONHASHSEED": "1"}
    other = subprocess.check_output(
        [sys.executable, "-c", code], env=fresh, cwd=Path(__file__).parent, text=True
    )
    vocabulary = learn("sample", 900)
    assert (other.strip(), vocabulary.special.size) == (vocabulary.sha256, 900)


def test_entries_are_unique_and_every_character_has_both_forms(tmp_path):
    entries = entries_of(learn("sample"), tmp_path)
    assert len(set(entries)) == len(entries) < 32_000
    assert not any(character.isspace() for entry in entries for character in entry)
    assert all(f"##{entry}" in entries for entry in entries if len(entry) == 1)


@pytest.mark.parametrize(("groups", "is_entry"), [(1, False), (2, False), (20, True)])
def test_a_name_needs_several_groups_to_become_an_entry(sample, jsonl, tmp_path, groups, is_entry):
    rows = [{"text": row["text"], "group": row["id"]} for row in sample]
    for n, row in enumerate(rows[:60]):
        row.update(text=row["text"] + "Zyxqw様。" * 20, group=f"patient {n % groups}")
    entries = entries_of(learn(jsonl(rows)), tmp_path)
    assert any("yx" in entry or "qw" in entry for entry in entries) == is_entry


def test_streams_hold_each_splits_sentences_and_no_others(sample, stock, pretrained):
    words = words_of("sample")
    selection = select_splits(words, 0.1, 0)
    streams = to_streams(tokenizing.to_ids(words, load_vocabulary(str(pretrained)), 1), selection)
    for split, stream in (
        (Split.TRAIN, streams.train_without_validation),
        (Split.TEST, streams.test),
    ):
        texts = [row["text"] for row, s in zip(sample, selection.splits, strict=True) if s == split]
        expected = [n for text in texts for ids in stock_ids(stock, text) for n in ids]
        assert stream.token_ids.tolist() == expected
        assert len(stream.document_starts) - 1 == len(texts)
