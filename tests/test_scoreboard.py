"""`make scores`, with tiny rows that run in this process."""

import json
import re
from pathlib import Path

import pytest
from sklearn.metrics import accuracy_score

import jbert_recipes
from benchmarks.inputs import Bench
from benchmarks.scores import __main__ as scoreboard
from benchmarks.scores import plain, runs
from benchmarks.scores.rows import ROWS, Labelled, Row
from benchmarks.timing import Timed


@pytest.fixture
def board(pretrained, sample, jsonl, tmp_path, monkeypatch):
    """Runs the scoreboard, and returns its status, its calls and its table's lines."""
    short = [{key: row[key] for key in ("text", "label", "entities")} for row in sample[:120]]
    for row in short:
        row["text"] = row["text"][:80]
        row["entities"] = [entity for entity in row["entities"] if entity["end"] <= 80]
    jsonl(short, "labelled.jsonl")
    jsonl([{"text": row["text"]} for row in sample[:200]], "corpus.jsonl")
    options = {"model": str(pretrained), "fine_tuning": {"epochs": 1}}
    rows = {
        "further": Row(
            "Further",
            Labelled("classify", "labelled.jsonl"),
            corpora=("corpus.jsonl",),
            pretraining={"steps": 2, "settings": {"test_tokens": 500}},
            has_lsa=True,
            **options,
        ),
        "few": Row("Few", Labelled("ner", "labelled.jsonl", training_documents=20), **options),
        "named": Row("Named", Labelled("ner", "missing.jsonl"), only_if_named=True),
    }
    calls = []

    def call(self, function, **arguments):
        calls.append((function.__name__, arguments))
        function(**arguments)
        return Timed(700 if function.__name__ in ("classify", "ner") else 5, 0, Path())

    def ours(self, name, **arguments):
        return call(self, getattr(jbert_recipes, name), **arguments)

    monkeypatch.setattr(scoreboard, "ROWS", rows)
    monkeypatch.setattr(Bench, "call", call)
    monkeypatch.setattr(Bench, "ours", ours)

    def run(arguments):
        calls.clear()
        page, work = tmp_path / "page.md", tmp_path / "work"
        words = [tmp_path, "--page", page, "--work", work, *arguments.split()]
        status = scoreboard.main(list(map(str, words)))
        return status, list(calls), page.read_text("utf-8").splitlines()[4:-1]

    return run


def test_rows_are_scored_kept_and_resumed(board, monkeypatch):
    status, calls, lines = board("--systems ours before baseline lsa")
    names = "pretrain classify classify baseline lsa ner baseline".split()
    assert (status, [name for name, _ in calls]) == (0, names)
    assert ["Not run" in line for line in lines] == [0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1]
    out, splits = Path(calls[1][1]["out"]), json.loads(Path(calls[3][1]["data"]).read_bytes())
    metrics = json.loads((out / "metrics.json").read_bytes())
    low, high = metrics["intervals"]["accuracy"]
    assert (
        f"{metrics['test']['accuracy']:.3f} ({low:.3f} to {high:.3f}) | 1 | 5.0 + 700" in lines[0]
    )
    assert f"| {metrics['baseline']['test']['accuracy']:.3f} (" in lines[3]
    found = json.loads(Path(calls[4][1]["out"]).read_bytes())
    lsa = accuracy_score(*([row["label"] for row in rows] for rows in (splits["test"], found)))
    assert f"| {lsa:.3f} (" in lines[4]
    excluded = map(json.loads, Path(calls[0][1]["exclude"]).read_text().splitlines())
    held_out = splits["validation"] + splits["test"]
    assert {row["text"] for row in excluded} == {row["text"] for row in held_out}
    few = json.loads(Path(calls[5][1]["out"], "metrics.json").read_bytes())
    assert few["data"]["documents"]["train"] == 20

    assert board("--systems ours before baseline lsa") == (0, [], lines)
    assert board("--only named") == (1, [], lines)
    monkeypatch.setattr(runs, "_code_digest", lambda: "changed")
    _, calls, after = board("--only few --systems baseline")
    assert len(calls) == 1
    assert [n for n, line in enumerate(after) if line != lines[n]] == [7]


def test_a_short_run_gets_three_seeds(board, monkeypatch):
    def fine_tune(data, out, seed, **_):
        """Is right with one seed, and wholly wrong with the others."""
        test = json.loads(Path(data).read_bytes())["test"]
        Path(out).write_text(json.dumps([{"entities": []} if seed else row for row in test]))

    monkeypatch.setattr(plain, "fine_tune", fine_tune)
    _, calls, lines = board("--only few --systems plain")
    assert [arguments["seed"] for _, arguments in calls] == [0, 1, 2]
    assert re.search(r"\| 0\.333 \(.*\) \| 3, ± 0\.577 \|", lines[8])


@pytest.mark.parametrize("task", ["ner", "classify"])
def test_the_plain_loop_learns(task, tmp_path, monkeypatch):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"東京大阪へ行く。"]
    BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)).save_pretrained(
        tmp_path
    )
    texts, answers = ["行く。東京へ行く。", "大阪へ。"], [{"label": "east"}, {"label": "west"}]
    if task == "ner":
        spans = [{"start": 3, "end": 6, "label": "east"}, {"start": 0, "end": 2, "label": "west"}]
        answers = [{"entities": [span]} for span in spans]
    rows = [answer | {"text": text} for answer, text in zip(answers, texts, strict=True)]
    data, out = tmp_path / "data.json", tmp_path / "out.json"
    data.write_text(json.dumps({"train": rows, "validation": rows, "test": rows}))
    monkeypatch.setattr(plain, "_LEARNING_RATE", 0.02)
    plain.fine_tune(task, str(tmp_path), str(data), str(out), 0, "fp32")
    assert json.loads(out.read_bytes()) == answers


def test_the_page_has_every_row():
    page = (Path(__file__).parent.parent / "docs/scores.md").read_text("utf-8")
    assert [name for name, row in ROWS.items() if f"{row.title} (`{name}`)" not in page] == []
