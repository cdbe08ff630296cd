"""A careful loop in plain transformers, with none of our code.

Entities are tagged on MeCab's words, a sentence at a time. The best epoch on validation is kept.
"""

import json
import math
import random
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_BATCH, _LEARNING_RATE, _IGNORED = 16, 5e-5, -100
_SENTENCE = re.compile(r"[^\n\0。．]{1,300}[。．]*")


def fine_tune(
    task: str, model: str, data: str, out: str, seed: int, precision: str, epochs: int | None = None
) -> None:
    """Train `model` on the splits in `data`, and write its test predictions to `out`."""
    import torch
    import transformers

    transformers.set_seed(seed)
    splits = json.loads(Path(data).read_bytes())
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    coder = (_Entities if task == "ner" else _Classes)(tokenizer, splits["train"])
    examples = {name: coder.encode(rows) for name, rows in splits.items()}
    device = "cuda" if torch.cuda.is_available() else "cpu"
    auto_model = getattr(transformers, f"AutoModelFor{coder.HEAD}")
    network = auto_model.from_pretrained(model, num_labels=len(coder.outputs)).to(device)
    collate = getattr(transformers, coder.COLLATOR)(tokenizer)

    def forward(batch: list[Json]) -> Any:
        inputs = collate([example["inputs"] for example in batch]).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
            return network(**inputs)

    @torch.no_grad()
    def predict(split: str) -> list[Json]:
        network.eval()
        for batch in _batches(examples[split]):
            for example, best in zip(batch, forward(batch).logits.argmax(-1).tolist(), strict=True):
                example["best"] = best
        return coder.decode(examples[split], len(splits[split]))

    steps = math.ceil(len(examples["train"]) / _BATCH)
    epochs = epochs or min(40, max(5, math.ceil(400 / steps)))
    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, fused=True)
    total = steps * epochs
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, total // 10, total)
    best_score, best_weights = -1.0, None
    for _ in range(epochs):
        network.train()
        for batch in _batches(examples["train"]):
            forward(batch).loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        true, found = (_mentions(rows) for rows in (splits["validation"], predict("validation")))
        if (score := 2 * len(true & found) / max(1, len(true) + len(found))) >= best_score:
            best_score, best_weights = score, deepcopy(network.state_dict())
    network.load_state_dict(best_weights)
    Path(out).write_text(json.dumps(predict("test")))


def _batches(examples: list[Json]) -> list[list[Json]]:
    """Shuffled batches of about equal lengths."""
    order = sorted(examples, key=lambda e: len(e["inputs"]["input_ids"]) * random.uniform(0.8, 1.2))
    batches = [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
    return random.sample(batches, len(batches))


def _mentions(rows: list[Json]) -> set[tuple[Any, ...]]:
    """F1 over these is the entities' F1, or the documents' accuracy."""
    return {
        (number, mention.get("start"), mention.get("end"), mention["label"])
        for number, row in enumerate(rows)
        for mention in row.get("entities", [row])
    }


class _Classes:
    HEAD, COLLATOR = "SequenceClassification", "DataCollatorWithPadding"

    def __init__(self, tokenizer: Any, train: list[Json]) -> None:
        self._tokenizer, self.outputs = tokenizer, sorted({row["label"] for row in train})

    def encode(self, rows: list[Json]) -> list[Json]:
        ids = {name: number for number, name in enumerate(self.outputs)}
        encoded = self._tokenizer([row["text"] for row in rows], truncation=True).input_ids
        return [
            {"inputs": {"input_ids": input_ids, "label": ids.get(row["label"], _IGNORED)}}
            for row, input_ids in zip(rows, encoded, strict=True)
        ]

    def decode(self, examples: list[Json], documents: int) -> list[Json]:
        return [{"label": self.outputs[example["best"]]} for example in examples]


class _Entities:
    HEAD, COLLATOR = "TokenClassification", "DataCollatorForTokenClassification"

    def __init__(self, tokenizer: Any, train: list[Json]) -> None:
        import fugashi

        self._tokenizer, self._mecab = tokenizer, fugashi.Tagger()
        classes = sorted({entity["label"] for row in train for entity in row["entities"]})
        self.outputs = ["O", *(f"{place}-{name}" for name in classes for place in "BI")]

    def encode(self, rows: list[Json]) -> list[Json]:
        return [
            example | {"document": number}
            for number, row in enumerate(rows)
            for sentence in _SENTENCE.finditer(row["text"])
            if (example := self._encode_sentence(row, sentence))
        ]

    def _encode_sentence(self, row: Json, sentence: re.Match[str]) -> Json:
        words, spans, end = (
            [word.surface for word in self._mecab(sentence[0])],
            [],
            sentence.start(),
        )
        for word in words:
            start = row["text"].index(word, end)
            spans.append((start, end := start + len(word)))
        encoded = self._tokenizer(words or [""], is_split_into_words=True, truncation=True)
        firsts: dict[tuple[int, int], int] = {}  # each word's first token, by its span
        for place, word in enumerate(encoded.word_ids()):
            if word is not None:
                firsts.setdefault(spans[word], place)
        tags = dict.fromkeys(firsts.values(), "O")
        for entity in sorted(row["entities"], key=lambda e: e["start"] - e["end"]):
            inside = [
                n for (a, b), n in firsts.items() if a < entity["end"] and entity["start"] < b
            ]
            if f"B-{entity['label']}" in self.outputs and all(tags[n] == "O" for n in inside):
                tags |= {n: f"{'B' if n == inside[0] else 'I'}-{entity['label']}" for n in inside}
        labels = [_IGNORED] * len(encoded.input_ids)
        for place, tag in tags.items():
            labels[place] = self.outputs.index(tag)
        inputs = {"input_ids": encoded.input_ids, "labels": labels}
        return {"inputs": inputs, "firsts": firsts} if firsts else {}

    def decode(self, examples: list[Json], documents: int) -> list[Json]:
        rows: list[Json] = [{"entities": []} for _ in range(documents)]
        for example in examples:
            entities, previous = rows[example["document"]]["entities"], "O"
            for (start, end), place in example["firsts"].items():
                tag = self.outputs[example["best"][place]]
                if tag[0] == "I" and tag[2:] == previous[2:]:
                    entities[-1]["end"] = end
                elif tag != "O":
                    entities.append({"start": start, "end": end, "label": tag[2:]})
                previous = tag
        return rows
