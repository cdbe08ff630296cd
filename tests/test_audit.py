import json

import pytest
from saving_documents import write
from test_tokens import stock_ids
from transformers import AutoTokenizer

from jbert_recipes import audit, load_corpus, pretrain
from jbert_recipes.cli.main import main
from jbert_recipes.text.garbled import is_garbled

SENTENCE = "上告人は、被上告人との間で、本件建物を建築する旨の請負契約を締結した" * 4 + "。"


def test_a_worked_example(tmp_path, pretrained, capsys):
    texts = {
        "a.txt": "先手は歩を突いた。後手は受けた。\n\n終局。",  # 6 + 5 + 2 words
        "copy.txt": "先手は歩を突いた。\n後手は受けた。終局。\n",
        "blank.txt": " \n",
        "long.txt": "歩、" * 700,
        "한국.txt": "한국 한국 \x1b",
    }
    write(tmp_path, texts | {"photo.png": "", "Thumbs.db": "", ".git/a.txt": "x"})
    assert main(["audit", str(tmp_path), "--json", "--model", str(pretrained)]) == 0
    figures = json.loads(capsys.readouterr().out)
    expected = {"documents": 5, "sentences": 8, "words": 2 * 14 + 1400 + 3, "lines": 6, "blank": 1}
    expected |= {"characters": sum(map(len, texts.values())), "duplicates": 1, "near_duplicates": 0}
    expected |= dict.fromkeys((f"sentences_over_{n}" for n in ("128_tokens", "4096_bytes")), 1)
    assert {name: figures[name] for name in expected} == expected
    assert figures["unknown_words"]["한국"] == 2
    assert figures["skipped"] == {
        "other files": ["photo.png"],
        "system files": [".git/", "Thumbs.db"],
    }

    (tmp_path / "photo.png").rename(tmp_path / "scan.jpg")
    assert main(["audit", str(tmp_path), "--model", str(pretrained)]) == 0
    printed = capsys.readouterr().out
    assert "Skipped other files (1):\n  scan.jpg" in printed
    assert "\\x1b (1)" in printed


@pytest.mark.parametrize("kind", ["ours", "bert"])
def test_tokens_are_stocks(kind, pretrained, others, texts, jsonl):
    model, texts = pretrained if kind == "ours" else others(kind), [*texts[:99], "髙い。"]
    stock = AutoTokenizer.from_pretrained(model)
    sentences = [ids for text in texts for ids in stock_ids(stock, text)]
    figures = audit(jsonl({"text": text} for text in texts), model=model)
    assert figures["tokens_per_sentence"] == sum(map(len, sentences)) / len(sentences)
    assert figures["unknown"] == sum(ids.count(stock.unk_token_id) for ids in sentences) == 1
    assert [word[0] for word in figures["unknown_words"]] == ["髙"]


def test_the_splits_are_pretrainings(pretrained, tmp_path):
    splits = audit("sample", model=pretrained)["splits"]
    settings = {"fraction": 0.25, "test_tokens": 100}
    data = pretrain(corpus="sample", vocab=pretrained, out=tmp_path, steps=1, settings=settings)[
        "data"
    ]
    for ours, theirs in (("test", "test"), ("train-25%", "train")):
        assert splits[ours].items() >= data[theirs].items()


def test_wrapped_and_garbled_files_are_named(tmp_path):
    wrapped = "\n".join(SENTENCE[n : n + 37] for n in range(0, len(SENTENCE), 37))
    files = {"plain.txt": SENTENCE, "wrapped.txt": wrapped}
    mistakes = [("utf-8", "cp932"), ("utf-8", "cp1252"), ("cp932", "utf-8"), ("euc-jp", "cp932")]
    files |= {f"{a} as {b}.txt": SENTENCE.encode(a).decode(b, "replace") for a, b in mistakes}
    figures = audit(write(tmp_path, files, "utf-8-sig"))
    assert figures["wrapped_documents"] == ["wrapped.txt"]
    assert figures["garbled_documents"] == sorted(name for name in files if " as " in name)


def test_real_text_is_not_taken_for_garbled(real_data):
    for corpus in (
        f"livedoor:{real_data / 'livedoor.tar.xz'}",
        real_data / "wikipedia_kyoto.jsonl.xz",
    ):
        assert sum(map(is_garbled, load_corpus(corpus)["text"])) <= 2
