"""One person's names and numbers stay out of vocabularies. All the people here are invented."""

import csv
import json
import random
import tarfile

import pytest
from test_tokens import learn
from transformers import AutoTokenizer

from jbert_recipes import JbertError, ner, pretrain, push
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.splits.fingerprints import hash_documents
from jbert_recipes.corpus.splits.text_index import TextIndex
from jbert_recipes.publishing.provenance import trace_provenance
from jbert_recipes.publishing.vocabulary_check import (
    MAY_HOLD_NAMES,
    check_tokens,
    learnt_tokens,
    may_hold_names,
)
from jbert_recipes.storage.shards import Shards
from jbert_recipes.tasks.ner import NerRecipe
from jbert_recipes.text.normalising import full_width

QUICK = {"max_unknown_rate": 1, "test_tokens": 100}
SYMPTOMS = "頭痛 発熱 腹痛 動悸 不眠 腰痛 発疹 下痢".split()
NAMES = ["ヌゾピョルガ", "ヴェキュモザ", "青木", "長谷川", "さくら", "Qzarvek"]
DRUG = "ゾルピネキサム"  # which no dictionary has, and everyone takes


def notes(count=25):
    """Each note's person, number and text. A person has more notes than a name needs."""
    rng = random.Random(0)
    for person, name in enumerate(NAMES):
        numbers = (
            f"番号は{full_width(f'KX{person}7{person}3915')}、電話は090-{4817 + person}-2653。"
        )
        for number in range(count):
            a, b, c = rng.sample(SYMPTOMS, 3)
            story = f"{a}と{b}が{rng.randrange(99)}日続き、{c}には{DRUG}を出した。"
            yield person, number, f"患者は{name}です。{numbers}{story}代表は0312345678。"


def write_files(folder, pattern, count=25):
    for person, number, text in notes(count):
        name = pattern.format(
            person=person, name=NAMES[person], n=number, year=2020 + number % 4,
            serial=number * len(NAMES) + person,
        )  # fmt: skip
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return folder


def check(tokens):
    tokens = {token.removeprefix("##") for token in tokens}
    private = [*NAMES, *(str(4817 + person) for person in range(len(NAMES))), "0312345678"]
    assert not tokens & set(private)
    assert not [token for token in tokens if token.isdigit() and len(token) > 4]
    assert {*SYMPTOMS, DRUG} <= tokens


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("p{person}/{n}.txt", 25),
        ("{year}/p{person}/notes/{n}.txt", 25),
        ("{year}_{name}{n}.txt", 25),
        ("visit{n}_p{person}/note.txt", 25),
        ("{serial}.txt", 8),  # nothing tells whose these are
        ("{serial}.txt", 40),
    ],
)
def test_names_and_numbers_in_files_are_no_tokens(tmp_path, pattern, count):
    check(learn(write_files(tmp_path, pattern, count)).word_pieces())


@pytest.mark.parametrize(
    ("frame", "name"),
    [("{}さんが来た。", "ヌゾピョルガ"), ("{}（61歳）", "Qzarvek"), ("{}は元気だ。", "長谷川")],
)
def test_a_name_with_no_number_goes_and_a_term_as_rare_stays(jsonl, frame, name):
    def note(n):
        extra = {0: frame.format(name), 1: f"{DRUG}を出した。"}.get(n % 4, "")
        return f"{SYMPTOMS[n % 8]}が{n}日も続いているという。{extra}"

    tokens = learn(jsonl({"text": note(n)} for n in range(160))).word_pieces()
    assert DRUG in tokens
    assert name not in tokens


def test_nor_in_an_archive_or_in_a_table_for_each_person(jsonl, tmp_path):
    with tarfile.open(tmp_path / "notes.tar", "w") as archive:
        archive.add(write_files(tmp_path / "files", "p{person}/{n}.txt"), "export/notes")
    check(learn(tmp_path / "notes.tar").word_pieces())
    (tmp_path / "tables").mkdir()
    for person in range(len(NAMES)):
        rows = ({"id": f"{n}", "text": text} for p, n, text in notes() if p == person)
        jsonl(rows, f"tables/{person}.jsonl")
    check(learn(tmp_path / "tables").word_pieces())


@pytest.mark.parametrize("column", ["患者ID", "pt"])
def test_nor_in_a_table_whose_patient_column_was_not_named(tmp_path, column):
    with (tmp_path / "notes.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(f"A{person}", text) for person, _, text in notes()]
        csv.writer(file).writerows([(column, "本文"), *rows])
    check(learn(tmp_path / "notes.csv").word_pieces())


def test_class_folders_keep_the_words_of_each_class(sample, tmp_path):
    for row in sample[:200]:
        (folder := tmp_path / ("将棋" if "将棋" in row["label"] else "料理")).mkdir(exist_ok=True)
        (folder / f"{row['id']}.txt").write_text(row["text"], "utf-8")
    assert {"醤油", "フライパン", "先手", "定跡"} <= set(learn(tmp_path).word_pieces())


@pytest.mark.parametrize(
    ("kind", "transfer"), [("bert", "extend"), ("roberta", "extend"), ("bert", "replace")]
)
def test_nor_in_a_transferred_vocabulary(others, tmp_path, kind, transfer):
    settings = QUICK | {"vocabulary.transfer": transfer}
    corpus, out = write_files(tmp_path / "notes", "p{person}/{n}.txt"), tmp_path / "out"
    pretrain(corpus=corpus, init=others(kind), out=out, steps=1, settings=settings)
    tokens = learnt_tokens(AutoTokenizer.from_pretrained(out), 0)
    assert not set(tokens) & {*NAMES, "0312345678"}
    assert push(out, "me/a", public=True, dry_run=True)


def test_the_release_check_refuses_names(tmp_path):
    corpus, out = write_files(tmp_path / "notes", "p{person}/{n}.txt"), tmp_path / "out"
    settings = QUICK | {"vocabulary.min_groups": 1}
    pretrain(corpus=corpus, out=out, size="tiny", steps=2, settings=settings)
    with pytest.raises(JbertError, match="may be names"):
        push(out, "me/a", public=True, dry_run=True)
    assert push(out, "me/a", dry_run=True)
    assert push(out, "me/a", public=True, dry_run=True, allow="vocabulary")
    # A model that is fine-tuned from it has the same vocabulary.
    origins = trace_provenance(NerRecipe(), [], Shards(), ReadOptions(), [str(out)], 1)
    assert origins.facts[MAY_HOLD_NAMES]

    # The first release wrote no such key, and did not look at folders.
    metrics = json.loads((out / "metrics.json").read_bytes())
    del metrics[MAY_HOLD_NAMES]
    (out / "metrics.json").write_text(json.dumps(metrics))
    recipe = (out / "recipe.yaml").read_text("utf-8").replace("min_groups: 1", "min_groups: 3")
    (out / "recipe.yaml").write_text(recipe, "utf-8")
    assert may_hold_names(str(out))
    (out / "local/splits.json").write_text(json.dumps({"train": ["1", "2", "3"]}))
    assert not may_hold_names(str(out))


def test_the_release_check_refuses_long_numbers(tmp_path):
    check_tokens(["2024", "100000", "頭痛"], tmp_path, True, [])
    for number in ("４８１５１６２", "AB12345", "四八一五一六"):
        with pytest.raises(JbertError, match=f"long numbers .1, such as {number}"):
            check_tokens(["頭痛", number], tmp_path, False, [])
        check_tokens([number], tmp_path, True, [number])


@pytest.mark.parametrize(
    "frame", ["{}", "所見\n{}", "所見：{}", "【経過】{}", "母は「{}」と話す。"]
)
def test_a_sentence_is_found_inside_a_document(frame):
    sentence, other = "昨夜から右の膝が3回痛んだ。", "昨夜から左の膝が3回痛んだ。"
    document = (
        f"初診の記録。{frame.format(full_width(sentence))}\n来週もう一度、様子を見ることにした。"
    )
    rows, found = TextIndex([other, sentence]).matches(
        hash_documents(["関係のない文書である。", document])
    )
    assert (rows.tolist(), found.tolist()) == ([1], [1])


def test_any_long_passage_is_found_and_no_other():
    rng = random.Random(0)
    texts = ["".join(rng.choices("あいうえおかきくけこ、。", k=300)) for _ in range(40)]
    starts = [rng.randrange(200) for _ in texts]
    passages = [t[n : n + rng.randrange(31, 100)] for t, n in zip(texts, starts, strict=True)]
    assert TextIndex(passages).matches(hash_documents(texts[:25]))[1].tolist() == list(range(25))


def test_the_count_of_test_documents_in_pretraining_is_true_and_in_the_card(jsonl, tmp_path):
    rng, texts, rows = random.Random(0), {}, []
    for number in range(60):
        a, b = rng.sample(SYMPTOMS, 2)
        sentence = f"{a}は{number}日前に始まり、{b}もある。"
        rows.append({"id": f"n{number}", "text": sentence, "label": [[0, 2, "症状"]]})
        if number % 3:
            texts[f"d{number}"] = f"第{number}回の記録\n{sentence}" + "".join(
                rng.sample(SYMPTOMS, 8)
            )
    corpus = jsonl(({"id": key, "text": text} for key, text in texts.items()), "corpus.jsonl")
    base, out = tmp_path / "base", tmp_path / "out"
    pretrain(corpus=corpus, out=base, size="tiny", steps=2, settings=QUICK)
    metrics = ner(model=base, data=jsonl(rows, "labels.jsonl"), out=out, epochs=1)

    held_out = json.loads((base / "local/splits.json").read_bytes())["test"]
    trained = "".join(text for key, text in texts.items() if key not in held_out)
    tested = json.loads((out / "local/splits.json").read_bytes())["test"]
    count = sum(row["text"] in trained for row in rows if row["id"] in tested)
    assert 0 < count < len(tested)
    assert metrics["checks"]["test_documents_in_pretraining"] == count
    assert f"text of {count} of the {len(tested)} test" in (out / "README.md").read_text("utf-8")
