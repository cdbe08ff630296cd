"""Loading a checkpoint with transformers' classes, and what its config says about it.

Every model is loaded here, so that nothing but its own files is downloaded and no code of its
authors, or from the Hub, is run.
"""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from accelerate.utils import patch_environment
from torch import nn
from transformers import AutoConfig, BertConfig

from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.hf_internals import auto_tokenizer_ignores_class, use_torch_kernels
from jbert_recipes.modeling.positions import renumber_positions
from jbert_recipes.tokens.checkpoint_quirks import counts_positions_from_zero
from jbert_recipes.tokens.model_files import loading_arguments, model_json
from jbert_recipes.tokens.vocabulary import ModelLimits, Vocabulary

# These fetch a CUDA kernel from the Hub when they are built, and no setting prevents it.
_TYPES_THAT_FETCH_CODE = ("mra", "yoso")


def load_config(model: str, **changes: Any) -> Any:
    """Return the config of `model`, a folder or Hub id, with `changes`. It is safe to build.

    Whatever attention the config names is replaced by torch's, because transformers would fetch
    flash attention, or any repository that is named there, from the Hub and import it.
    """
    config = _read_config(model, changes)
    if config.model_type in _TYPES_THAT_FETCH_CODE:
        raise JbertError(f"{model} is a {config.model_type} model, which runs code from the Hub")
    if getattr(config, "quantization_config", None):  # so do several of the quantizers
        raise JbertError(f"{model} is quantized; use the model that it was made from")
    use_torch_kernels(config)
    return config


def _read_config(model: str, changes: dict[str, Any]) -> Any:
    if Path(model).is_dir():
        written = model_json(model, "config.json") or model_json(model, "bert_config.json")
        if written is None:
            raise JbertError(f"cannot load a model from {model}: it has no config.json")
        if "model_type" not in written:  # the original BERT layout, which the Kyoto BERT has
            return BertConfig.from_dict(written, **changes)
    try:
        return AutoConfig.from_pretrained(**loading_arguments(model), **changes)
    except Exception as error:
        raise JbertError(f"cannot load a model from {model}: {first_line(error)}") from error


def load_model(model_class: Any, model: str, config: Any) -> tuple[Any, list[str]]:
    """Load a checkpoint in fp32 on the CPU. Weights that are not finite are an error.

    Args:
        model_class: A transformers class, such as `AutoModelForMaskedLM`.
        model: A folder or Hub id.
        config: From `load_config`.

    Returns:
        The model, and the names of the weights outside its encoder that the checkpoint lacks.
    """
    try:
        # The first stops kernels that layers fetch for themselves. The second stops the thread
        # that asks a service on the Hub to convert a .bin checkpoint; it has no argument.
        with patch_environment(USE_HUB_KERNELS="NO", DISABLE_SAFETENSORS_CONVERSION="1"):
            hf_model, loading = model_class.from_pretrained(
                **loading_arguments(model),
                config=config,
                dtype=torch.float32,
                use_kernels=False,
                weights_only=True,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
    except UnpicklingError as error:  # torch's message advises loading the file unsafely
        raise JbertError(
            f"cannot load a model from {model}: its .bin file is damaged, or holds Python objects "
            "besides the weights"
        ) from error
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"cannot load a model from {model}: {first_line(error)}") from error
    missing = sorted([*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])])
    encoder = f"{hf_model.base_model_prefix}."
    if lost := [key for key in missing if key.startswith(encoder) and "pooler" not in key]:
        raise JbertError(f"{model} lacks weights that its config calls for, such as {lost[0]}")
    # The weights may be mapped from their file, which pruning or the user is free to delete.
    for weight in hf_model.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    if name := first_not_finite(hf_model):
        raise JbertError(
            f"{model} has weights that are not finite (NaN or infinity), in {name}; "
            "its file is damaged, or its training diverged"
        )
    if counts_positions_from_zero(model):
        renumber_positions(hf_model)
    return hf_model, missing


def first_not_finite(model: nn.Module) -> str | None:
    """Return the name of the `model`'s first parameter with a NaN or an infinity, or None."""
    weights = dict(model.named_parameters())
    # A sum keeps both, and needs no mask of the weights' size.
    are_finite = torch.stack([weight.data.sum() for weight in weights.values()]).isfinite().tolist()
    return next((name for name, ok in zip(weights, are_finite, strict=True) if not ok), None)


def first_position(hf_model: Any) -> int:
    """Return `hf_model`'s first position id. In RoBERTa it comes after the padding id."""
    return int(getattr(getattr(hf_model.base_model, "embeddings", None), "padding_idx", -1) + 1)


def context_length(hf_model: Any) -> int:
    """Return the most tokens that `hf_model` can read at once."""
    return int(hf_model.config.max_position_embeddings) - first_position(hf_model)


def save_model(folder: Path, hf_model: Any, vocabulary: Vocabulary) -> None:
    """Save a model and its tokenizer, so that transformers' Auto classes load them.

    Args:
        folder: Where to write.
        hf_model: The transformers model.
        vocabulary: Its tokenizer.
    """
    hf_model.save_pretrained(folder)
    vocabulary.save(folder, limits_of(hf_model))


def limits_of(hf_model: Any, max_length: int | None = None) -> ModelLimits:
    """Return what a tokenizer must know about `hf_model`. `max_length` replaces its length."""
    return ModelLimits(
        max_length or context_length(hf_model),
        getattr(hf_model.config, "type_vocab_size", 0) > 1,
        not auto_tokenizer_ignores_class(hf_model.config.model_type),
    )
