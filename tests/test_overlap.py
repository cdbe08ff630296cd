"""Near duplicates, and leaving labelled text out."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes import JbertError, classify, pretrain
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.text.normalising import full_width

RNG = random.Random(0)
WORDS = "猫 犬 山 川 空 海 花 星 雨 風 本 道 駅 橋 森 港 朝 夜 春 秋 12 AB".split()
QUICK = {"test_tokens": 100, "keep_best": False}


def prose(sentences=30):
    return "".join("と".join(RNG.choices(WORDS, k=6)) + "。" for _ in range(sentences))


def splits_of(out):
    splits = json.loads((out / "local/splits.json").read_text("utf-8"))
    return {name: split for split, names in splits.items() for name in names}


@given(st.lists(st.text("あい𠮷 \n", max_size=9), max_size=5))
def test_runs_have_equal_hashes_just_when_they_are_equal(texts):
    plain = ["".join(text.split()) for text in texts]
    runs = [[t[n : n + 3] for n in range(max(1, len(t) - 2))] if t else [] for t in plain]
    found = shingles_of(texts, 3)
    assert found.counts.tolist() == list(map(len, runs))
    pairs = set(zip((run for ngrams in runs for run in ngrams), found.hashes.tolist(), strict=True))
    assert len(pairs) == len(dict(pairs)) == len(set(found.hashes))


def test_near_duplicates_are_those_that_exact_jaccard_finds(jsonl):
    originals = [prose() for _ in range(300)]
    edited = [
        text[: (n * len(text)) // 700] + prose(n // 30) + text[(n * len(text)) // 350 :]
        for n, text in enumerate(originals)
    ]
    corpus = jsonl({"text": text} for text in originals + edited)
    sets = near_duplicate_sets(read_documents(find_source(corpus), ReadOptions()), 1)

    def jaccard(*texts):
        a, b = ({text[n : n + 5] for n in range(len(text) - 4)} for text in texts)
        return len(a & b) / len(a | b)

    exact, found = (
        np.array(list(map(jaccard, originals, edited, strict=True))),
        sets[:300] == sets[300:],
    )
    assert min((exact > 0.9).sum(), (exact < 0.65).sum()) > 20
    assert found[exact > 0.9].all()
    assert not found[exact < 0.65].any()
    assert len(set(sets[:300])) == 300


@pytest.fixture
def twins():
    texts = [prose() for _ in range(100)]
    rows = [{"id": f"a{n}", "text": text} for n, text in enumerate(texts)]
    return rows + [{"id": f"b{n}", "text": f"{text}（改訂）"} for n, text in enumerate(texts)]


@pytest.mark.parametrize("grouped", [False, True])
def test_near_duplicates_and_groups_never_straddle_a_split(twins, jsonl, tmp_path, grouped):
    rows = [row | ({"group": str(n // 3)} if grouped else {}) for n, row in enumerate(twins)]
    metrics = pretrain(corpus=jsonl(rows), out=tmp_path / "out", steps=1, settings=QUICK)
    split = splits_of(tmp_path / "out")
    assert "test" in split.values()
    together = [[f"a{n}", f"b{n}"] for n in range(100)]
    together += [[row["id"] for row in rows[n : n + 3]] for n in range(0, 200, 3) if grouped]
    assert all(len({split[name] for name in names} - {"dropped"}) <= 1 for names in together)
    assert bool(metrics["data"]["near_duplicates"]) == ("dropped" in split.values()) == grouped


def test_near_duplicates_are_dropped_on_request(twins, jsonl, tmp_path):
    settings = QUICK | {"drop_near_duplicates": True}
    data = pretrain(
        corpus=jsonl(twins + twins[:5]), out=tmp_path / "a", steps=1, settings=settings
    )["data"]
    assert (data["duplicates"], data["near_duplicates"]) == (5, 100)
    assert data["train"]["documents"] + data["test"]["documents"] == 100


def test_a_classifiers_splits_keep_near_duplicates_together(twins, pretrained, jsonl, tmp_path):
    data = jsonl(row | {"label": n % 2} for n, row in enumerate(twins))
    settings = {"length": 8, "max_unknown_rate": 1}
    classify(model=pretrained, data=data, out=tmp_path / "out", epochs=1, settings=settings)
    split = splits_of(tmp_path / "out")
    assert all(split[f"a{n}"] == split[f"b{n}"] for n in range(100))


def test_a_corpus_of_one_form_is_still_split_and_says_so(jsonl, tmp_path, capsys):
    form = prose()
    corpus = jsonl({"text": f"{form}第{n}号。"} for n in range(50))
    assert pretrain(corpus=corpus, out=tmp_path / "a", steps=1)["data"]["test"]["documents"] == 5
    assert "nearly the same" in capsys.readouterr().err


def test_exclude_leaves_out_what_overlaps_and_nothing_else(jsonl, tmp_path, capsys):
    labelled, heading = (
        [prose(), prose(3), prose(), prose(), "異常なし。"],
        "これは全文書に共通の見出しと注意書きである。",
    )
    wrapped = "\n".join(full_width(labelled[0])[n : n + 37] for n in range(0, 500, 37))
    overlapping = {
        "wrapped and widened": wrapped,
        "quotes one": prose() + labelled[1] + prose(),
        "an excerpt": labelled[2][100:200],
        "the same short text": "異常なし。",
    }
    rows = [{"id": name, "text": text, "患者": name} for name, text in overlapping.items()]
    rows += [{"id": "same patient", "text": prose(), "患者": "甲"}]
    rows += [
        {"id": str(n), "text": f"{heading}{prose()}異常なし。", "患者": str(n)} for n in range(40)
    ]
    labelled[3] = heading + labelled[3]
    exclude = jsonl(({"text": text, "患者": "甲"} for text in labelled), "labelled.jsonl")
    run = {"corpus": jsonl(rows), "steps": 1, "settings": QUICK, "group_column": "患者"}
    assert pretrain(exclude=exclude, out=tmp_path / "out", **run)["data"]["excluded"] == 5
    assert "5 excluded" in capsys.readouterr().err
    dropped = {name for name, split in splits_of(tmp_path / "out").items() if split == "dropped"}
    assert dropped == {*overlapping, "same patient"}

    with pytest.raises(JbertError, match="give it with --exclude"):
        pretrain(tmp_path / "out/recipe.yaml", out=tmp_path / "again", **run)
    ungrouped = jsonl(({"text": text} for text in labelled), "ungrouped.jsonl")
    assert pretrain(exclude=[ungrouped], out=tmp_path / "b", **run)["data"]["excluded"] == 4
    assert "has no column 患者" in capsys.readouterr().err
