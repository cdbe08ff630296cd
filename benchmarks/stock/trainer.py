"""Trainer's arguments, as quick as its options make it."""

from typing import Any

import torch
import transformers


def arguments(folder: str, precision: str, batch: int, **others: Any) -> Any:
    """`batch` is over all processes."""
    from accelerate import PartialState

    on_gpu = torch.cuda.is_available()
    per_device = batch // PartialState(cpu=not on_gpu).num_processes
    options: dict[str, Any] = {
        "optim": "adamw_torch_fused",
        "save_strategy": "no",
        "disable_tqdm": True,
    }
    return transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=per_device,
        per_device_eval_batch_size=per_device,
        bf16=precision == "bf16",
        use_cpu=not on_gpu,
        dataloader_pin_memory=on_gpu,
        **options | others,
    )
