"""What `jbert ner` does by default with a published model."""

import pytest
import torch
import yaml
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    BertConfig,
    BertForMaskedLM,
    BertTokenizer,
)

import jbert_recipes as jbert
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.words_first import is_cased_wordpiece

CITIES = ["東京", "京都", "大阪", "神戸", "横浜", "奈良", "札幌", "仙台", "広島", "福岡"]
ROWS = [
    {
        "text": f"{day}日に{city}へ行く。明日に帰る。",
        "entities": [{"start": 3, "end": 5, "label": "地名"}],
        "split": split,
    }
    for city, split in zip(CITIES, ["train"] * 6 + ["validation", "test"] * 2, strict=True)
    for day in (1, 2)
]


def write_tokenizer(folder, **options):
    letters = sorted({letter for row in ROWS for letter in row["text"]})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    tokenizer = BertTokenizer({token: n for n, token in enumerate(tokens)}, **options)
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A wide, cased BERT whose tokenizer makes each kanji a word, as the multilingual one does."""
    size = len(write_tokenizer(folder := tmp_path_factory.mktemp("wide"), do_lower_case=False))
    shape = {"num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=size, hidden_size=512, **shape)).save_pretrained(folder)
    return folder


def train(base, rows, out, **settings):
    jbert.ner(model=base, data=rows, out=out, epochs=1, settings={"precision": "fp32"} | settings)
    before, after = BertForMaskedLM.from_pretrained(base), AutoModelForTokenClassification
    return (
        before.bert,
        after.from_pretrained(out).bert,
        yaml.safe_load((out / "recipe.yaml").read_text()),
    )


def unchanged_layers(before, after):
    pairs = zip(before.encoder.layer, after.encoder.layer, strict=True)
    return [torch.equal(a.output.dense.weight, b.output.dense.weight) for a, b in pairs]


def test_a_wordpiece_model_gets_words_and_trains_its_upper_layers(base, jsonl, tmp_path):
    before, after, recipe = train(base, jsonl(ROWS), tmp_path / "out")
    assert (recipe["windows"], recipe["text"]["analyser"]) == ("sentence", "mecab")
    assert unchanged_layers(before, after) == [True, False, False]

    assert AutoTokenizer.from_pretrained(base).tokenize("東京へ行く") == list("東京へ行く")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out", trust_remote_code=False)
    assert tokenizer.tokenize("東京へ行く") == ["東", "##京", "へ", "行", "##く"]
    old, new = (model.embeddings.word_embeddings.weight for model in (before, after))
    kanji, inside, kana = tokenizer.convert_tokens_to_ids(["京", "##京", "##く"])
    assert torch.equal(new[inside], old[kanji]) and not torch.equal(old[inside], old[kanji])
    assert torch.equal(new[kana], old[kana])


def test_the_keys_bring_back_plain_fine_tuning(base, jsonl, tmp_path):
    settings = {"optimizer": "adamw", "text.split_at_scripts": True}
    before, after, recipe = train(base, jsonl(ROWS), tmp_path / "out", **settings)
    assert unchanged_layers(before, after) == [False] * 3 and recipe["head_factor"] == 1
    assert AutoTokenizer.from_pretrained(tmp_path / "out").is_fast


def test_entities_that_cross_sentences_keep_windows_over_the_document(base, jsonl, tmp_path):
    rows = jsonl(row | {"entities": [{"start": 6, "end": 11, "label": "予定"}]} for row in ROWS)
    assert train(base, rows, tmp_path / "out")[2]["windows"] == "document"


def test_an_uncased_tokenizer_is_not_replaced(tmp_path):
    write_tokenizer(tmp_path, do_lower_case=True)
    BertConfig().save_pretrained(tmp_path)
    assert not is_cased_wordpiece(load_vocabulary(str(tmp_path)))
