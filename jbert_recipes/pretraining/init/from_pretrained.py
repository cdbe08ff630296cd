"""Loading a trained masked language model, to score or to pretrain further."""

from typing import Any

import numpy as np
import yaml
from transformers import AutoModelForMaskedLM, BertForMaskedLM, BertForPreTraining

from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.loading import load_config, load_model
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.modeling.masked_lm import wrap_masked_lm
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import IGNORE
from jbert_recipes.tokens.model_files import model_file
from jbert_recipes.tokens.vocabulary import SpecialIds

_NSP = ("cls.seq_relationship.", "bert.pooler.")
_UNUSED_IN_LUKE = ("entity_predictions.", "luke.pooler.")


def load_masked_lm(
    model: str, special: SpecialIds, nsp: bool | str = "auto", to_train: bool = False
) -> tuple[Any, bool]:
    """Load a masked language model. Return it, and whether to use NSP with it.

    Args:
        model: The model's folder or Hub id.
        special: The size and special tokens of its vocabulary.
        nsp: Whether to use NSP. `auto` does so only if the model's NSP head has been trained.
        to_train: Whether the model will be trained. If so, a DeBERTa that was published without a
            masked-LM head gets a new one.
    """
    config = load_config(model)
    if special.size > getattr(config, "vocab_size", 0):
        raise JbertError(f"{model}'s tokenizer has more tokens than the model has embeddings")
    is_bert = config.model_type == "bert"
    if config.model_type == "deberta-v2":
        hf_model, missing = _load_deberta(model, config, to_train)
    elif config.model_type == "luke":
        hf_model, missing = _load_luke(model, config)
    else:
        kind = BertForPreTraining if is_bert else AutoModelForMaskedLM
        hf_model, missing = load_model(kind, model, config)
    if headless := [key for key in missing if not key.startswith(_NSP)]:
        raise JbertError(f"{model} is not a masked language model: it has no {headless[0]}")

    can_pair = is_bert and config.type_vocab_size > 1
    if nsp is True and not can_pair:
        raise JbertError(f"{model} cannot take NSP, which only BERTs have; --set nsp=false")
    if nsp == "auto":
        nsp = can_pair and not missing and not _was_trained_without_nsp(model)
    if is_bert and missing and not nsp:  # a random head must not be saved as if it were trained
        hf_model, _ = load_model(BertForMaskedLM, model, config)
    return hf_model, bool(nsp)


def _load_deberta(model: str, config: Any, to_train: bool) -> tuple[Any, list[str]]:
    """Load DeBERTa with whichever of its two kinds of head the checkpoint has weights for.

    Microsoft's training code writes the kind that needs `legacy: false`, but not that key.
    """
    is_fine_tuned = any(
        "For" in name and "MaskedLM" not in name for name in config.architectures or ()
    )
    for legacy in (config.legacy, not config.legacy):
        config.legacy = legacy
        hf_model, missing = load_model(AutoModelForMaskedLM, model, config)
        if not missing:
            return hf_model, missing
    if to_train and not is_fine_tuned:  # V3 learns to detect replaced tokens, and needs no head
        say(f"{model} has no masked-LM head, so a new one is trained.")
        return hf_model, []
    return hf_model, missing


def _load_luke(model: str, config: Any) -> tuple[Any, list[str]]:
    """Load LUKE with the output layer that it was trained with.

    That is the word embeddings, which a safetensors file stores once. transformers 5 no longer
    ties the two, and would leave the output layer random.
    """
    hf_model, missing = load_model(AutoModelForMaskedLM, model, config)
    if (name := "lm_head.decoder.weight") in missing and config.tie_word_embeddings:
        hf_model.get_parameter(name).data.copy_(hf_model.get_input_embeddings().weight.data)
        missing.remove(name)
    return hf_model, [key for key in missing if not key.startswith(_UNUSED_IN_LUKE)]


def _was_trained_without_nsp(model: str) -> bool:
    path = model_file(model, "recipe.yaml")
    recipe = yaml.safe_load(path.read_bytes()) if path else None
    return isinstance(recipe, dict) and recipe.get("nsp") is False


def freeze_unused(hf_model: Any, special: SpecialIds) -> None:
    """Freeze the weights of `hf_model` that get no gradient from a batch of `special` tokens.

    In a distributed run, the processes would wait for ever for those gradients.
    """
    ids = np.array([[special.cls, special.mask, special.sep]])
    batch = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
        "labels": np.where(ids == special.mask, special.unk, IGNORE),
        "next_sentence_label": np.zeros_like(ids[:, 0]),
    }
    wrap_masked_lm(hf_model)(**to_inputs(batch, hf_model.device))[:, LOSS].sum().backward()
    for weight in hf_model.parameters():
        weight.requires_grad_(weight.grad is not None)
        weight.grad = None
