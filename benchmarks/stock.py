"""The stock route: what a careful user writes with the same libraries. Nothing here is ours.

Each function runs in a process of its own, so that none of our settings helps or hinders it.
"""

import re
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SENTENCE_END = re.compile(r"(?<=。)(?![」』)）])")
BATCH, LENGTH = 32, 128
WARM_STEPS = 3


def texts(source: Path) -> Iterator[str]:
    """The UTF-8 .txt files of a folder or a tar archive."""
    if source.is_dir():
        yield from (path.read_text("utf-8") for path in sorted(source.rglob("*.txt")))
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if member.name.endswith(".txt") and (stream := archive.extractfile(member)):
                yield stream.read().decode()


def tokenize(source: str, model: str, out: str, workers: str) -> None:
    """`BertJapaneseTokenizer` inside `datasets.map`, a list of ids for each sentence."""
    from datasets import Dataset
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)

    def encode(row: dict[str, str]) -> dict[str, Any]:
        sentences = [s for s in SENTENCE_END.split(row["text"].replace("\n", "")) if s.strip()]
        encoded = tokenizer(
            sentences or [""],
            add_special_tokens=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return {"input_ids": encoded.input_ids}

    dataset = Dataset.from_dict({"text": list(texts(Path(source)))})
    dataset.map(encode, num_proc=int(workers), remove_columns="text").save_to_disk(out)


def step_rate(rows: str, model: str, size: str, steps: str, bf16: str) -> None:
    """Print the tokens a second of `BertForMaskedLM` in Trainer, with the stock collator."""
    import numpy as np
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    layers, hidden = map(int, size.split("x"))
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=hidden // 64,
        intermediate_size=4 * hidden,
    )
    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            max_steps=WARM_STEPS + int(steps),
            per_device_train_batch_size=BATCH,
            optim="adamw_torch_fused",
            bf16=bf16 == "True",
            use_cpu=not torch.cuda.is_available(),
            dataloader_pin_memory=torch.cuda.is_available(),
            save_strategy="no",
            disable_tqdm=True,
        )
        transformers.Trainer(
            transformers.BertForMaskedLM(config),
            arguments,
            transformers.DataCollatorForLanguageModeling(tokenizer),
            [{"input_ids": row} for row in np.load(rows)[: BATCH * arguments.max_steps].tolist()],
            callbacks=[Clock()],
        ).train()
    print(BATCH * LENGTH / np.median(np.diff(ends[WARM_STEPS - 1 :])))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
