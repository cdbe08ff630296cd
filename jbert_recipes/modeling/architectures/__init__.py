"""The architectures that have a fast path."""

from typing import Any

from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.architectures.bert import Bert
from jbert_recipes.modeling.architectures.deberta import Deberta
from jbert_recipes.modeling.architectures.modernbert import ModernBert
from jbert_recipes.modeling.unpadded import Encoder

_BY_MODEL_TYPE: dict[str, type[Encoder[Any]]] = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "luke"), Bert),
    "deberta-v2": Deberta,
    "modernbert": ModernBert,
}


def fast_encoder(model: Any) -> Encoder[Any] | None:
    """Return the fast path for a transformers `model`, or None if it has none."""
    encoder_class = _BY_MODEL_TYPE.get(model.config.model_type)
    return encoder_class(model) if encoder_class and encoder_class.supports(model.config) else None


def enable_activation_checkpointing(model: Any) -> None:
    """Make a transformers `model` recompute each layer in the backward pass, to save memory."""
    if fast_encoder(model):
        model.recomputes_layers = True  # which `Encoder` reads
    elif model.supports_gradient_checkpointing:
        model.activation_checkpointing_enable()
        model.disable_input_require_grads()  # only the older, reentrant kind needs them
    else:
        raise JbertError(
            f"a {model.config.model_type} model has no activation checkpointing; to save memory, "
            "lower micro_batch_tokens"
        )
