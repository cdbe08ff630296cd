"""A Python call leaves the program that made it alone."""

import gc
import io
import logging
import os
import signal

import pytest
import torch
import transformers
from transformers import TrainerCallback

import jbert_recipes as jbert
from jbert_recipes import progress


def process_state():
    loggers = [logging.getLogger(name) for name in ("", "jbert_recipes", "transformers")]
    return {
        "environment": dict(os.environ),
        "threads": torch.get_num_threads(),
        "gc": (gc.isenabled(), gc.get_threshold()),
        "logging": [(log.level, log.propagate, list(log.handlers)) for log in loggers],
        "bars": transformers.utils.logging.is_progress_bar_enabled(),
        "signals": {number: signal.getsignal(number) for number in signal.Signals},
    }


class RecordSpinCount(TrainerCallback):
    def on_train_begin(self, *_, **__):
        self.spin_count = os.environ["GOMP_SPINCOUNT"]


def test_training_and_predicting_put_the_process_back(texts, jsonl, tmp_path, monkeypatch):
    from transformers import Trainer  # noqa: F401 (what libraries do on import is not ours)

    for name in ("GOMP_SPINCOUNT", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    data = jsonl([{"text": text[:40], "label": n % 2} for n, text in enumerate(texts[:40])])
    base, topics, callbacks = tmp_path / "a", tmp_path / "b", [RecordSpinCount(), RecordSpinCount()]
    before = process_state()
    jbert.pretrain("demo", corpus=data, out=base, steps=2, callbacks=callbacks[:1])
    assert process_state() == before
    jbert.classify(model=base, data=data, out=topics, epochs=1, callbacks=callbacks[1:])
    assert process_state() == before
    jbert.load(topics)("先手が勝った。")
    assert process_state() == before
    with pytest.raises(jbert.JbertError):
        jbert.audit(tmp_path / "missing")
    assert process_state() == before
    assert [callback.spin_count for callback in callbacks] == ["5000", "5000"]


@pytest.fixture
def messages(monkeypatch):
    """A function that sends a message of each level and draws a bar. Logging is put back after."""
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)

    def send():
        progress.say("Reading.")
        progress.warn("Skipped 100%.")
        progress.bar("Training", 3, "step", leave=False).close()

    yield send
    logging.root.setLevel(logging.WARNING)
    logging.getLogger("jbert_recipes").setLevel(logging.NOTSET)


def test_with_no_set_up_progress_goes_to_standard_error(messages, capsys):
    messages()
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["Reading.", "Skipped 100%."] and lines[2].startswith("Training")


def test_our_loggers_level_controls_messages_and_bars(messages, capsys):
    logging.getLogger("jbert_recipes").setLevel(logging.WARNING)
    messages()
    assert capsys.readouterr().err == "Skipped 100%.\n"


@pytest.mark.parametrize("level", [logging.INFO, logging.WARNING])
def test_a_hosts_handler_gets_each_line_once(messages, capsys, level):
    log = io.StringIO()
    logging.basicConfig(stream=log, level=level)
    messages()
    lines = log.getvalue().splitlines()
    assert lines.count("WARNING:jbert_recipes:Skipped 100%.") == 1
    assert lines.count("INFO:jbert_recipes:Reading.") == (level == logging.INFO)
    assert ("Training" in log.getvalue()) == (level == logging.INFO)
    assert capsys.readouterr().err == ""


def test_predictions_are_counted_when_no_bar_is_shown(classifier, tmp_path):
    with progress.muted():
        assert jbert.predict(classifier, texts=["一。", "二。"], out=tmp_path / "a.jsonl") == 2
