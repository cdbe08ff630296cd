"""Fine-tuning in Trainer with dynamic padding, and prediction by `pipeline`.

Rows are JSON Lines of `text`, `split`, and `label` or `entities`.
"""

import json
from pathlib import Path
from typing import Any

BATCH, LENGTH = 16, 128


def _rows(path: str) -> list[dict[str, Any]]:
    with Path(path).open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def _encode(row: dict[str, Any], tokenizer: Any, outputs: list[str]) -> dict[str, Any]:
    encoding = tokenizer(
        row["text"], truncation=True, max_length=LENGTH, return_offsets_mapping=True
    )
    spans = encoding.pop("offset_mapping")
    if "label" in row:
        return {**encoding, "labels": outputs.index(row["label"])}
    labels = [0 if start < end else -100 for start, end in spans]
    for entity in row["entities"]:
        inside = [n for n, (a, b) in enumerate(spans) if a < entity["end"] and entity["start"] < b]
        for n in inside:
            labels[n] = outputs.index(f"{'B' if n == inside[0] else 'I'}-{entity['label']}")
    return {**encoding, "labels": labels}


def finetune(
    data: str,
    model: str,
    out: str,
    epochs: int,
    learning_rate: float,
    precision: str,
    seeds: int = 1,
) -> None:
    """Keeps the epoch with the best validation loss, predicts the test split, and writes `out`."""
    import transformers

    from benchmarks.stock.trainer import arguments

    rows, tokenizer = _rows(data), transformers.AutoTokenizer.from_pretrained(model)
    kind: Any = transformers.AutoModelForSequenceClassification
    collator: Any = transformers.DataCollatorWithPadding(tokenizer)
    if "label" in rows[0]:
        outputs = sorted({row["label"] for row in rows})
    else:
        classes = sorted({entity["label"] for row in rows for entity in row["entities"]})
        outputs = ["O", *(f"{place}-{name}" for name in classes for place in "BI")]
        kind = transformers.AutoModelForTokenClassification
        collator = transformers.DataCollatorForTokenClassification(tokenizer)
    train, validation, test = (
        [_encode(row, tokenizer, outputs) for row in rows if row["split"] == split]
        for split in ("train", "validation", "test")
    )
    for seed in range(seeds):
        transformers.set_seed(seed)
        options = arguments(
            f"{out}-checkpoints",
            precision,
            BATCH,
            seed=seed,
            num_train_epochs=epochs,
            learning_rate=learning_rate,
            warmup_steps=0.1,
            weight_decay=0.01,
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            metric_for_best_model="loss",
            load_best_model_at_end=True,
        )
        network = kind.from_pretrained(model, id2label=dict(enumerate(outputs)))
        trainer: Any = transformers.Trainer(
            network, options, collator, train, validation, tokenizer
        )
        trainer.train()
        trainer.predict(test)
        trainer.save_model(out)


def predict(data: str, model: str, task: str, batch: int, precision: str) -> None:
    """Prints a line for each row."""
    import torch
    import transformers

    pipeline: Any = transformers.pipeline
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    texts = [row["text"] for row in _rows(data)]
    if task == "classify":
        classify = pipeline("text-classification", model, dtype=dtype, top_k=None)
        found = classify(texts, batch_size=batch, truncation=True, max_length=LENGTH)
        answers = ({"label": result[0]["label"], "scores": result} for result in found)
    else:
        find = pipeline("token-classification", model, dtype=dtype, aggregation_strategy="simple")
        answers = (
            {"entities": [[e["start"], e["end"], e["entity_group"]] for e in result]}
            for result in find(texts, batch_size=batch)
        )
    for text, answer in zip(texts, answers, strict=True):
        print(json.dumps({"text": text, **answer}))
