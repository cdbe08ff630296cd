"""`BertForMaskedLM` in Trainer, with transformers' collator, fused AdamW and SDPA."""

import tempfile
import time
from itertools import chain
from typing import Any

from benchmarks.stock.text import encoded, learnt_tokenizer, load, tokenizer_of

BATCH, LENGTH = 32, 128


def _trainer(
    model: Any, tokenizer: Any, train: Any, test: Any, *positional: Any, **named: Any
) -> Any:
    import transformers

    from benchmarks.stock.trainer import arguments

    collator = transformers.DataCollatorForLanguageModeling(tokenizer)
    options = arguments(*positional, prediction_loss_only=True, **named)
    return transformers.Trainer(model, options, collator, train, test, tokenizer)


def _model(start: str | list[int], tokenizer: Any) -> Any:
    """From a folder, or new with these layers and hidden size."""
    import transformers

    if isinstance(start, str):
        return transformers.AutoModelForMaskedLM.from_pretrained(start)
    layers, hidden = start
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=hidden // 64,
        intermediate_size=4 * hidden,
    )
    return transformers.BertForMaskedLM(config)


def _rows(documents: Any, tokenizer: Any, length: int = LENGTH) -> Any:
    """The documents end to end, cut into full rows."""
    inner, first, last = length - 2, tokenizer.cls_token_id, tokenizer.sep_token_id

    def cut(batch: Any) -> dict[str, Any]:
        ids = list(chain.from_iterable(chain.from_iterable(batch["input_ids"])))
        starts = range(0, len(ids) - inner + 1, inner)
        return {"input_ids": [[first, *ids[n : n + inner], last] for n in starts]}

    return encoded(documents, tokenizer).map(cut, batched=True)


def tokens_per_second(
    corpus: str,
    model: str,
    start: str | list[int],
    steps: int,
    precision: str,
    batch: int = BATCH,
    length: int = LENGTH,
    **named: Any,
) -> float:
    """Tokens a second, over the last two thirds of the steps."""
    import numpy as np
    import torch
    import transformers

    tokenizer = tokenizer_of(model)
    ends: list[float] = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            if len(ends) + 1 in (steps // 3, steps) and torch.cuda.is_available():
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

    rows, named["max_steps"] = _rows(load(corpus), tokenizer, length), steps
    rows = rows.select(np.arange(batch * steps) % len(rows))
    with tempfile.TemporaryDirectory() as scratch:
        network = _model(start, tokenizer)
        trainer = _trainer(network, tokenizer, rows, None, scratch, precision, batch, **named)
        trainer.add_callback(Clock())
        trainer.train()
    return float(batch * length / np.diff(ends[steps // 3 - 1 :]).mean())


def pretrain(
    corpus: str, start: str | list[int], steps: int, test_tokens: int, precision: str, out: str
) -> None:
    """From text to a scored and saved model, with a learnt vocabulary unless it has its own."""
    import torch
    from accelerate import PartialState

    with PartialState(cpu=not torch.cuda.is_available()).main_process_first():
        split = load(corpus).train_test_split(0.1, seed=0)
        if isinstance(start, str):
            tokenizer = tokenizer_of(start)
        elif PartialState().is_main_process:
            (tokenizer := learnt_tokenizer(split["train"], out)).save_pretrained(out)
        else:
            tokenizer = tokenizer_of(out)
        train, test = (_rows(part, tokenizer) for part in split.values())
    test, model = test.take(min(len(test), test_tokens // LENGTH)), _model(start, tokenizer)
    trainer = _trainer(model, tokenizer, train, test, out, precision, BATCH, max_steps=steps)
    trainer.train()
    trainer.evaluate()
    trainer.save_model()


def evaluate(corpus: str, model: str, tokens: int, precision: str) -> None:
    """Less than ours: the loss, with no accuracies and no whole words."""
    tokenizer = tokenizer_of(model)
    rows = _rows(load(corpus), tokenizer).shuffle(0)
    rows = rows.take(min(len(rows), tokens // LENGTH))
    with tempfile.TemporaryDirectory() as scratch:
        network = _model(model, tokenizer)
        _trainer(network, tokenizer, None, rows, scratch, precision, BATCH).evaluate()
