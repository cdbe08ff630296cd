import json

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from jbert_recipes import JbertError, evaluate, pretrain
from jbert_recipes.cli.main import main
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.pretraining.evaluation.passages import choose_passages, hidden_spans
from jbert_recipes.pretraining.evaluation.whole_words import _row
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import nfkc
from jbert_recipes.tokens.loading import load_vocabulary


def passages_of(corpus, count):
    return choose_passages(read_documents(find_source(corpus), ReadOptions()), count, 1)


def test_the_test_split_gives_the_runs_own_scores(pretrained, sample, jsonl, capsys):
    test = json.loads((pretrained / "local/splits.json").read_text("utf-8"))["test"]
    corpus = jsonl({"text": row["text"]} for row in sample if row["id"] in test)
    assert main(["evaluate", str(pretrained), str(corpus), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    recorded = json.loads((pretrained / "metrics.json").read_text("utf-8"))["test"]
    assert {name: scores[name] for name in recorded} == pytest.approx(recorded)
    assert (scores["documents"], scores["trained_on_documents"]) == (len(test), 0)


def test_training_documents_are_counted_and_duplicates_kept(pretrained, sample, jsonl, capsys):
    train = json.loads((pretrained / "local/splits.json").read_text("utf-8"))["train"]
    rows = [{"text": row["text"]} for row in sample if row["id"] in train[:3]]
    assert main(["evaluate", str(pretrained), str(jsonl([*rows, *rows, {"text": "新。"}]))]) == 0
    printed = capsys.readouterr()
    assert "trained on 6 of these documents" in printed.err
    assert "whole_word_accuracy" in printed.out


def test_whole_word_accuracy_is_what_stock_classes_give(pretrained, monkeypatch):
    monkeypatch.setattr("jbert_recipes.training.hardware._has_bf16", lambda _: False)
    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    model, hits = AutoModelForMaskedLM.from_pretrained(pretrained), []
    for passage in passages_of("sample", 50):
        ids, words = [tokenizer.cls_token_id], []
        for sentence, spans in zip(passage, hidden_spans(passage), strict=True):
            for word, places in Handling().words(sentence):
                own = tokenizer.convert_tokens_to_ids(tokenizer.subword_tokenizer.tokenize(word))
                if (places[0][0], places[-1][1]) in spans:
                    words.append((len(ids), own))
                    own = [tokenizer.mask_token_id] * len(own)
                ids += own
        guesses = model(torch.tensor([[*ids, tokenizer.sep_token_id]])).logits[0].argmax(1).tolist()
        hits += [guesses[at : at + len(own)] == own for at, own in words]
    scores = evaluate(pretrained, "sample", tokens=50 * 160)
    assert 0.3 < scores["whole_word_accuracy"] < 1
    assert scores["whole_words"] == len(hits)
    assert scores["whole_word_accuracy"] == pytest.approx(sum(hits) / len(hits))


@pytest.mark.parametrize("kind", ["bert", "roberta", "modernbert"])
def test_every_vocabulary_has_the_same_characters_hidden(kind, others):
    vocabulary, tokenizer = (
        load_vocabulary(str(others(kind))),
        AutoTokenizer.from_pretrained(others(kind)),
    )
    for passage in passages_of("sample", 20):
        ids, places = _row(passage, vocabulary)
        spans = zip(passage, hidden_spans(passage), strict=True)
        words = [sentence[start:end] for sentence, own in spans for start, end in own]
        for word, own in zip(words, places, strict=True):
            hidden = tokenizer.decode([ids[place] for place in own])
            assert nfkc(word) in nfkc(hidden).replace(" ", "").replace("##", "")
            assert kind != "bert" or len(own) == len(word)


def test_passages_do_not_depend_on_the_order_of_documents(texts, jsonl):
    forwards = passages_of(jsonl({"text": text} for text in texts), 30)
    assert passages_of(jsonl({"text": text} for text in texts[::-1]), 30) == forwards


def test_unknown_words_are_never_right_and_no_head_means_no_nsp(others, jsonl, tmp_path):
    korean = jsonl({"text": f"한국어 문장 {'가' * n}"} for n in range(1, 40))
    settings = {"max_unknown_rate": 1, "optimizer.learning_rate": 0.05, "keep_best": False}
    pretrain(
        init=others("distilbert"), corpus=korean, out=tmp_path / "m", steps=8, settings=settings
    )
    scores = evaluate(tmp_path / "m", korean)
    assert (scores["mlm_accuracy"], scores["whole_word_accuracy"]) == (1, 0)
    assert "nsp_accuracy" not in scores


def test_a_missing_model_is_named():
    with pytest.raises(JbertError, match="no such model folder"):
        evaluate("/no/model", "sample")
