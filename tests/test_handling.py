"""Under every text handling, stock `AutoTokenizer` gives the training ids or refuses to load."""

import json
import shutil
import subprocess
import sys

import ipadic
import pytest
import yaml
from checkpoints_of_others import write_kyoto
from test_tokens import stock_ids, tokenized
from transformers import AutoTokenizer, BertJapaneseTokenizer

from jbert_recipes import JbertError, classify, pretrain
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import full_width
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.offsets import locate_sentences
from jbert_recipes.tokens.tokenize import to_words
from jbert_recipes.tokens.vocabulary import Token

ODD = ["ｶﾞｽ代は１½倍の㍿。", '# 先手 は　A-1と"指し"た@EOS。', "𠮷野家/b\\c。", "先手は、" * 400]
QUICK = {"steps": 2, "size": "tiny"}
FEW = {"test_tokens": 500}


def check_parity(folder, corpus_of, texts, tmp_path, custom_code):
    rows = [*ODD, *texts[:20]]
    corpus = corpus_of(({"text": text} for text in rows), "parity.jsonl")
    trained_on = list(tokenized(corpus, folder, tmp_path / "ids")["input_ids"])
    if custom_code:
        with pytest.raises(ValueError, match="tokenizer"):
            AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    stock = AutoTokenizer.from_pretrained(folder, trust_remote_code=custom_code)
    assert [stock_ids(stock, text) for text in rows] == trained_on
    special = load_vocabulary(str(folder)).special
    assert stock("").input_ids == [special.cls, special.sep]
    assert special.mask in stock(f"先手は{stock.mask_token}。").input_ids
    return stock


@pytest.mark.parametrize(
    ("text", "custom_code"),
    [
        ({"dictionary": "ipadic"}, False),
        ({"normalise": "none"}, False),
        ({"normalise": "full_width"}, True),
        ({"dictionary": "jumandic"}, True),
        ({"dictionary": "FOLDER"}, True),
        ({"analyser": "jumanpp", "normalise": "full_width"}, True),
        ({"analyser": "kytea", "dictionary": "KYTEA"}, True),
        ({"analyser": "spaces"}, True),
    ],
    ids=lambda value: "-".join(value.values()) if isinstance(value, dict) else "",
)
def test_a_moved_folder_gives_the_training_ids(
    text, custom_code, texts, jsonl, tmp_path, jumanpp, request
):
    text, private = dict(text), tmp_path / "Qzprivate"
    if text.get("dictionary") == "FOLDER":
        text["dictionary"] = str(shutil.copytree(ipadic.DICDIR, private))
    if text.get("dictionary") == "KYTEA":
        private.mkdir()
        text["dictionary"] = shutil.copy(request.getfixturevalue("kytea_model"), private)
    own = Handling().segment(texts[:100]) if text.get("analyser") == "spaces" else texts[:100]
    corpus = jsonl({"text": each} for each in own)
    settings = FEW | {f"text.{key}": value for key, value in text.items()}
    first = pretrain(corpus=corpus, out=tmp_path / "first", settings=settings, **QUICK)
    shutil.rmtree(private, ignore_errors=True)
    folder = (tmp_path / "first").rename(tmp_path / "moved")

    stock = check_parity(folder, jsonl, own, tmp_path, custom_code)
    assert stock("先手", "後手").token_type_ids[-2:] == [1, 1]
    assert first["data"]["train"]["tokens"] + first["data"]["test"]["tokens"] == sum(
        len(ids) for each in set(own) for ids in stock_ids(stock, each)
    )
    assert ("trust_remote_code=True" in (folder / "README.md").read_text("utf-8")) == custom_code
    small = [path for path in folder.iterdir() if path.is_file() and path.stat().st_size < 10**6]
    assert not [path for path in small if b"Qzprivate" in path.read_bytes()]

    stock.save_pretrained(tmp_path / "resaved")
    again = AutoTokenizer.from_pretrained(tmp_path / "resaved", trust_remote_code=custom_code)
    assert again(ODD[0]).input_ids == stock(ODD[0]).input_ids
    if "Qzprivate" in text.get("dictionary", ""):
        repeated = pretrain(folder / "recipe.yaml", corpus=corpus, out=tmp_path / "repeated")
        assert repeated["test"] == first["test"]


def test_the_cards_snippet_runs_without_this_package_and_nothing_loads_unasked(tmp_path):
    settings = FEW | {"text.normalise": "full_width"}
    pretrain(corpus="sample", out=tmp_path, settings=settings, **QUICK)
    snippet = (tmp_path / "README.md").read_text("utf-8").split("```python")[1].split("```")[0]
    code = f"""
import sys
sys.modules["jbert_recipes"] = None
from transformers import AutoTokenizer
try:
    AutoTokenizer.from_pretrained(".")
except ValueError:
    print("refused")
{snippet}"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert "refused" in done.stdout
    assert "token_str" in done.stdout, done.stderr


def test_the_kyoto_bert_gets_jumanpp_and_full_width_in_its_own_layout(
    texts, jsonl, tmp_path, jumanpp
):
    original = write_kyoto(tmp_path / "kyoto", texts)
    settings = FEW | {"optimizer.learning_rate": 1e-12}
    metrics = pretrain(
        init=tmp_path / "kyoto", corpus="sample", out=tmp_path / "out", steps=1, settings=settings
    )
    assert "nsp_accuracy" in metrics["test"]
    assert metrics["data"]["train"]["unknown_rate"] == 0
    saved = type(original).from_pretrained(tmp_path / "out").state_dict()
    assert all((saved[k] - v).abs().max() < 1e-6 for k, v in original.state_dict().items())
    stock = check_parity(tmp_path / "out", jsonl, texts, tmp_path, custom_code=True)
    assert stock.tokenize("先手は1") == ["先手", "は", "１"]

    classify(
        model=tmp_path / "kyoto",
        data="sample",
        out=tmp_path / "classes",
        epochs=1,
        settings={"length": 16},
    )
    text = yaml.safe_load((tmp_path / "classes/recipe.yaml").read_text())["text"]
    assert (text["normalise"], text["analyser"]) == ("full_width", "jumanpp")


def test_nothing_takes_jumanpps_place_unless_the_user_says_so(texts, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    write_kyoto(tmp_path / "kyoto", texts)
    run = {"init": tmp_path / "kyoto", "corpus": "sample", "out": tmp_path / "out", "steps": 1}
    with pytest.raises(JbertError, match=r"Juman\+\+ is not installed"):
        pretrain(**run)
    pretrain(**run, settings=FEW | {"text.analyser": "mecab", "text.dictionary": "jumandic"})
    assert "replaces it with MeCab with jumandic on full-width" in capsys.readouterr().err


def test_the_real_vocabularies_are_recognised(real_data):
    kyoto = load_vocabulary(str(real_data / "vocabularies/kyoto"))
    assert kyoto.handling == Handling("full_width", "jumanpp", None)
    characters = list(full_width("".join(map(chr, range(0x21, 0x7F)))))
    assert [kyoto.special.unk] not in kyoto.encode(characters)
    assert load_vocabulary(str(real_data / "vocabularies/tohoku_v3")).handling == Handling()


@pytest.mark.parametrize("kind", ["deberta-v2", "modernbert", "roberta"])
def test_a_model_whose_card_asks_for_jumanpp_gets_it(kind, others, texts, jsonl, tmp_path, jumanpp):
    start = shutil.copytree(others(kind), tmp_path / "start")
    card = "The input text should be segmented into words by [Juman++](x) in advance."
    (start / "README.md").write_text(card)
    pretrain(init=start, corpus="sample", out=tmp_path / "out", steps=1, settings=FEW)
    stock = check_parity(tmp_path / "out", jsonl, texts, tmp_path, custom_code=True)
    if kind != "roberta":
        assert stock.tokenize("先手は") == AutoTokenizer.from_pretrained(start).tokenize("先手 は")


def test_a_tokenizer_with_code_of_its_own_is_refused(others, tmp_path):
    folder = shutil.copytree(others("modernbert"), tmp_path / "theirs")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["auto_map"] = {"AutoTokenizer": ["theirs.Tokenizer", None]}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(JbertError, match="needs custom code"):
        load_vocabulary(str(folder))


@pytest.fixture(params=["ours", "bert", "roberta", "modernbert", "slow"])
def any_vocabulary(request, pretrained, others, tmp_path):
    if request.param == "slow":
        options = {"word_tokenizer_type": "mecab", "subword_tokenizer_type": "character"}
        BertJapaneseTokenizer(pretrained / "vocab.txt", **options).save_pretrained(tmp_path)
        return load_vocabulary(str(tmp_path))
    return load_vocabulary(str(pretrained if request.param == "ours" else others(request.param)))


def test_tokens_know_their_places_and_their_words(any_vocabulary):
    sentence, vocabulary = "先手は ﾎﾞｳﾙに玉ねぎを切る。", any_vocabulary
    units = (
        vocabulary.handling.segment([sentence])[0].split() if vocabulary.handling else [sentence]
    )
    tokens = list(map(Token, *locate_sentences([sentence], vocabulary)[:3], strict=True))
    assert [token.id for token in tokens] == [n for ids in vocabulary.encode(units) for n in ids]
    covered = {place for token in tokens for place in range(token.start, token.end)}
    assert covered | {3} >= set(range(len(sentence))) - {5}  # the space and the voicing mark aside
    flags = [flag for own in vocabulary.word_starts(units) for flag in own]
    starts = {token.start for token, flag in zip(tokens, flags, strict=True) if flag}
    assert {0, 2, 9, 12, 15} <= starts <= {0, 2, 3, 4, 8, 9, 12, 13, 15}


def test_special_token_strings_are_text_under_every_tokenizer(any_vocabulary):
    [ids] = any_vocabulary.encode(["<s>[MASK]<mask>"])
    [word] = any_vocabulary.encode(["[MASK]"])
    assert any_vocabulary.special.all_ids & {*ids, *word} <= {any_vocabulary.special.unk}


def test_segmented_text_keeps_its_words_and_its_sentences(jsonl):

    lines = ["先手 は 飛車 を 振っ て 美濃 に 囲い"] * 3 + ["「 負け まし た 。 」 と 言っ た 。"]
    documents = read_documents(find_source(jsonl([{"text": "\n".join(lines)}])), ReadOptions())
    [table] = to_words(documents, SentenceRules(), Handling("none", "spaces", None), 1)
    assert table["words"].to_pylist() == [[line.split() for line in lines]]
