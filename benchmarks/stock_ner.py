"""NER the stock way: Trainer with dynamic padding, and `pipeline`. Nothing here is ours.

Rows are JSON Lines of `text`, `entities` and `split`. The model needs a tokenizer with offsets.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

BATCH, LENGTH = 16, 128


def _rows(path: str) -> list[dict[str, Any]]:
    with Path(path).open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def finetune(data: str, model: str, out: str, epochs: str, rate: str, bf16: str) -> None:
    """Keeps the epoch with the best validation loss, and writes `out`."""
    rows, tokenizer = _rows(data), transformers.AutoTokenizer.from_pretrained(model)
    classes = sorted({entity["label"] for row in rows for entity in row["entities"]})
    tags = ["O", *(f"{place}-{name}" for name in classes for place in "BI")]

    def encode(row: dict[str, Any]) -> dict[str, Any]:
        own = tokenizer(
            row["text"], truncation=True, max_length=LENGTH, return_offsets_mapping=True
        )
        spans = own.pop("offset_mapping")
        labels = [0 if start < end else -100 for start, end in spans]
        for entity in row["entities"]:
            inside = [
                n for n, (a, b) in enumerate(spans) if a < entity["end"] and entity["start"] < b
            ]
            for n in inside:
                labels[n] = tags.index(f"B-{entity['label']}") + (n > inside[0])
        return {**own, "labels": labels}

    transformers.set_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=int(epochs),
            learning_rate=float(rate),
            warmup_steps=0.1,
            weight_decay=0.01,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=2 * BATCH,
            optim="adamw_torch_fused",
            bf16=bf16 == "True",
            use_cpu=not torch.cuda.is_available(),
            dataloader_pin_memory=torch.cuda.is_available(),
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            metric_for_best_model="loss",
            load_best_model_at_end=True,
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            transformers.AutoModelForTokenClassification.from_pretrained(
                model, id2label=dict(enumerate(tags))
            ),
            arguments,
            transformers.DataCollatorForTokenClassification(tokenizer),
            [encode(row) for row in rows if row["split"] == "train"],
            [encode(row) for row in rows if row["split"] == "validation"],
            processing_class=tokenizer,
        )
        trainer.train()
        trainer.save_model(out)


def predict(data: str, model: str, batch: str, bf16: str) -> None:
    """Prints a line for each row."""
    dtype = torch.bfloat16 if bf16 == "True" else torch.float32
    find = transformers.pipeline(
        "token-classification", model, dtype=dtype, aggregation_strategy="simple"
    )
    texts = [row["text"] for row in _rows(data)]
    for text, found in zip(texts, find(texts, batch_size=int(batch)), strict=True):
        spans = [{"start": e["start"], "end": e["end"], "label": e["entity_group"]} for e in found]
        print(json.dumps({"text": text, "entities": spans}))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
