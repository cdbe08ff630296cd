"""The script that a careful user writes with Trainer, for pairs of texts. It has none of our code.

It trains for three epochs with Trainer's defaults, batches of 16 and a warm-up. The best epoch on
validation is kept.
"""

import json
import tempfile
from pathlib import Path
from typing import Any


def fine_tune(
    task: str, model: str, data: str, out: str, seed: int, precision: str, epochs: int | None = None
) -> None:
    """Train `model` on the splits in `data`, and write its test predictions to `out`."""
    import transformers

    from benchmarks.stock.trainer import arguments

    transformers.set_seed(seed)
    splits = json.loads(Path(data).read_bytes())
    classes = sorted({row["label"] for rows in splits.values() for row in rows})
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def encode(row: dict[str, Any]) -> dict[str, Any]:
        inputs = tokenizer(row["text"], row["text_pair"], truncation=True)
        return {**inputs, "label": classes.index(row["label"])}

    def accuracy(found: Any) -> dict[str, float]:
        return {"accuracy": float((found.predictions.argmax(1) == found.label_ids).mean())}

    examples = {name: list(map(encode, rows)) for name, rows in splits.items()}
    with tempfile.TemporaryDirectory() as folder:
        trainer: Any = transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_pretrained(
                model, num_labels=len(classes)
            ),
            arguments(
                folder,
                precision,
                16,
                num_train_epochs=epochs or 3,
                warmup_steps=0.1,
                seed=seed,
                eval_strategy="epoch",
                save_strategy="best",
                save_only_model=True,
                save_total_limit=1,
                load_best_model_at_end=True,
                metric_for_best_model="accuracy",
            ),
            train_dataset=examples["train"],
            eval_dataset=examples["validation"],
            processing_class=tokenizer,
            compute_metrics=accuracy,
        )
        trainer.train()
        best = trainer.predict(examples["test"]).predictions.argmax(1)
    Path(out).write_text(json.dumps([{"label": classes[number]} for number in best]))
