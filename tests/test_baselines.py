"""The CRF, the TF-IDF classifier, their cache and their worker."""

import subprocess
import sys

import psutil
import pytest

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.storage.cache import cache_root
from jbert_recipes.tasks import baseline_runs
from jbert_recipes.tasks.baseline_runs import baseline_in_background, baseline_predictions
from jbert_recipes.tasks.baselines.crf import crf_baseline
from jbert_recipes.tasks.baselines.tfidf import tfidf_baseline
from jbert_recipes.tasks.dataset import read_labelled
from jbert_recipes.tasks.ner import Ner

ODD = ["", " \n　", "\0", "。。。", "😀\0a\r\nb", "ア" * 5000, "\u0085\u2028\ufeff"]


def marked(before, name, after, label):
    span = {"start": len(before), "end": len(before + name), "label": label}
    return {"text": before + name + after, "entities": [span]}


TRAIN = [marked("昨日", name, "へ行った。", "地名") for name in "東京 大阪 京都 奈良 札幌".split()]
TRAIN += [marked("", name, "さんが来た。", "人名") for name in "山田太郎 佐藤花子 鈴木一郎".split()]


def test_the_crf_finds_unseen_names_at_their_places_in_the_raw_text():
    test = [
        marked("😀\0 \n昨日", "仙台", "へ行った。", "地名"),
        marked("", "高橋次郎", "さんが来た。", "人名"),
    ]
    found = crf_baseline(TRAIN * 3, test)
    assert [row["entities"][-1:] for row in found] == [row["entities"] for row in test]
    assert not list(cache_root().glob("crf-*"))


def test_the_crf_gives_the_same_answers_each_time(sample):
    assert crf_baseline(sample[:4], sample[4:30]) == crf_baseline(sample[:4], sample[4:30])


def test_the_crf_takes_odd_text_and_nested_spans():
    odd = [{"text": text, "entities": []} for text in ODD]
    assert crf_baseline(odd[:3], TRAIN[:1]) == [{"entities": []}]
    nested = marked("", "京都大学", "に通う。", "組織")
    outer = nested["entities"][:]
    nested["entities"].insert(0, {"start": 0, "end": 2, "label": "地名"})
    found = crf_baseline([*TRAIN, *odd, nested] * 2, [nested, *odd])
    assert found == [{"entities": outer}] + [{"entities": []}] * len(odd)


def test_thousands_of_classes():
    names = [chr(0x4E00 + n) + chr(0x6000 + n) for n in range(2000)]
    rows = [marked("品番は ", str(n), " だ", f"class {n}") for n in range(2000)]
    assert crf_baseline(rows, rows[-3:]) == [{"entities": row["entities"]} for row in rows[-3:]]
    rows = [{"text": f"{name}の話", "label": name} for name in names]
    assert tfidf_baseline(rows, [{"text": n} for n in names]) == [{"label": n} for n in names]


def test_tfidf_matches_parts_of_words_in_any_width_and_takes_odd_text():
    train = [
        {"text": "ｱｽﾋﾟﾘﾝを飲む", "label": "薬"},
        {"text": "ＦＯＯＴＢＡＬＬを見る", "label": "球技"},
    ]
    test = [{"text": text} for text in ("バイアスピリン", "softball", *ODD)]
    found = tfidf_baseline(train, test)
    assert found[:2] == [{"label": "薬"}, {"label": "球技"}]
    assert len(found) == len(test)
    assert tfidf_baseline(train[:1], test) == [{"label": "薬"}] * len(test)
    assert len(tfidf_baseline([row | {"text": ""} for row in train], test)) == len(test)


@pytest.fixture
def dataset(sample, jsonl, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "キャッシュ"))
    monkeypatch.setattr(baseline_runs, "_MIN_WORKER_CHARACTERS", 1)
    path = jsonl({key: row[key] for key in ("text", "entities")} for row in sample[:30])
    return read_labelled(Ner, Ner.Recipe(), find_source(path, labelled=True), ReadOptions(), 1)


def workers(parent):
    return [child for child in parent.children() if baseline_runs._WORKER in child.cmdline()]


def test_the_worker_fills_the_cache(dataset, monkeypatch):
    expected = crf_baseline(*(dataset.rows(dataset.folds[0] == split) for split in (0, 2)))
    monkeypatch.setattr("jbert_recipes.tasks.ner.crf_baseline", None)
    with baseline_in_background(dataset, 2):
        [worker] = workers(psutil.Process())
        assert worker.wait(120) == 0
        assert baseline_predictions(dataset) == [expected]
    with baseline_in_background(dataset, 2):
        assert not workers(psutil.Process())


def test_the_worker_ends_with_the_run_and_its_work_is_done_without_it(dataset):
    with pytest.raises(KeyboardInterrupt), baseline_in_background(dataset, 2):
        [worker] = workers(psutil.Process())
        raise KeyboardInterrupt
    assert not worker.is_running()
    assert any(row["entities"] for row in baseline_predictions(dataset)[0])


def test_the_worker_ends_when_its_parent_has_gone():
    endless = "[SimpleNamespace(predictions=lambda: time.sleep(600))]"
    code = "import time; from types import SimpleNamespace; "
    code += f"from {baseline_runs.__name__} import _work; _work({endless})"
    assert subprocess.run([sys.executable, "-c", code], input=b"", timeout=120).returncode == 1
