"""Loading a checkpoint with the stock classes, and what its config says about it."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, BertConfig
from transformers.models.auto.tokenization_auto import MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS

from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.tokens.model_files import model_json, stock_arguments
from jbert_recipes.tokens.vocabulary import Host, Vocabulary


def load_config(model: str, **changes: Any) -> Any:
    """The original BERT layout, which the Kyoto BERT has, names no model type."""
    if Path(model).is_dir():
        written = model_json(model, "config.json") or model_json(model, "bert_config.json")
        if written is None:
            raise JbertError(f"cannot load a model from {model}: it has no config.json")
        if "model_type" not in written:
            return BertConfig.from_dict(written, **changes)
    try:
        return AutoConfig.from_pretrained(**stock_arguments(model), **changes)
    except Exception as error:
        raise JbertError(f"cannot load a model from {model}: {first_line(error)}") from error


def load_stock(kind: Any, model: str, config: Any) -> tuple[Any, list[str]]:
    """The model in fp32, and the names of the weights outside its encoder that are new."""
    try:
        stock, loading = kind.from_pretrained(
            **stock_arguments(model),
            config=config,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"cannot load a model from {model}: {first_line(error)}") from error
    fresh = sorted([*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])])
    encoder = f"{stock.base_model_prefix}."
    if lost := [key for key in fresh if key.startswith(encoder) and "pooler" not in key]:
        raise JbertError(f"{model} lacks weights that its config calls for, such as {lost[0]}")
    # The weights may be mapped from their file, which pruning or the user is free to delete.
    for weight in stock.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    return stock, fresh


def first_position(stock: Any) -> int:
    """RoBERTa and its kin number positions from after the padding id."""
    return int(getattr(getattr(stock.base_model, "embeddings", None), "padding_idx", -1) + 1)


def context_length(stock: Any) -> int:
    return int(stock.config.max_position_embeddings) - first_position(stock)


def save_stock(folder: Path, stock: Any, vocabulary: Vocabulary) -> None:
    stock.save_pretrained(folder)
    vocabulary.save(folder, as_host(stock))


def as_host(stock: Any, max_length: int | None = None) -> Host:
    return Host(
        max_length or context_length(stock),
        getattr(stock.config, "type_vocab_size", 0) > 1,
        stock.config.model_type not in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS,
    )
