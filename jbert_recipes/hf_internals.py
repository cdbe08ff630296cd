"""All use of names that transformers, datasets and accelerate do not promise to keep.

After an upgrade of those libraries, look here first. tests/test_hf_internals.py has a test for each
function, and checks that no other module uses such a name. Every function imports what it needs,
so that importing this module costs nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def use_at_most_one_gpu(arguments: Any) -> None:
    """Keep a Trainer that has these `arguments` on one GPU.

    Without a launcher, Trainer would spread each batch over every GPU with DataParallel.
    """
    arguments._n_gpu = min(arguments.n_gpu, 1)


@contextmanager
def restoring_accelerate_state() -> Iterator[None]:
    """Give the block an empty accelerate state, and put the caller's state back afterwards.

    accelerate keeps one state for the whole process, and every TrainingArguments resets it.
    """
    from accelerate.state import AcceleratorState, GradientState, PartialState

    states = [kind._shared_state for kind in (PartialState, AcceleratorState, GradientState)]
    copies = [dict(state) for state in states]
    for state in states:
        state.clear()
    try:
        yield
    finally:
        for state, copy in zip(states, copies, strict=True):
            state.clear()
            state.update(copy)


def trackers() -> dict[str, bool]:
    """Return each name that Trainer's `report_to` takes, and whether its package is installed."""
    from transformers.integrations import (
        INTEGRATION_TO_CALLBACK,
        get_available_reporting_integrations,
    )

    installed = get_available_reporting_integrations()
    return {name: name in installed for name in INTEGRATION_TO_CALLBACK}


def use_torch_kernels(config: Any) -> None:
    """Replace the attention and expert kernels that a model's `config` names with torch's.

    transformers would fetch flash attention, or any repository that is named there, from the Hub
    and import it.
    """
    if config._attn_implementation != "eager":
        config._attn_implementation = None
    config._experts_implementation = None


def auto_tokenizer_ignores_class(model_type: str) -> bool:
    """Return whether AutoTokenizer ignores the saved tokenizer class for this `model_type`."""
    from transformers.models.auto.tokenization_auto import MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS

    return model_type in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS


def activation(name: str) -> Callable[[Any], Any]:
    """Return the activation function that a model's config means by `name`."""
    from transformers.activations import ACT2FN

    function: Callable[[Any], Any] = ACT2FN[name]
    return function


def deberta_buckets(distances: Any, encoder: Any) -> Any:
    """Return the bucket in which a DeBERTa `encoder` puts each of the `distances`, a tensor."""
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    if encoder.position_buckets <= 0:
        return distances
    limits = (encoder.position_buckets, encoder.max_relative_positions)
    return make_log_bucket_position(distances, *limits).long()


def tokenizer_arguments(tokenizer: Any) -> dict[str, Any]:
    """Return the arguments that a transformers `tokenizer` was created with.

    This is the tokenizer's dict, not a copy: `save_pretrained` writes the keys that it has.
    """
    arguments: dict[str, Any] = tokenizer.init_kwargs
    return arguments


def tokenizer_from_sentencepiece(proto: Any) -> Any:
    """Convert `proto`, a SentencePiece `ModelProto`, to a `tokenizers.Tokenizer` with its ids."""
    from transformers.convert_slow_tokenizer import SpmConverter

    scored = [(piece.piece, piece.score) for piece in proto.pieces]
    # A list asks for a Unigram model, and a dict for BPE.
    is_unigram = proto.trainer_spec.model_type == proto.trainer_spec.UNIGRAM
    vocab = scored if is_unigram else {name: number for number, (name, _) in enumerate(scored)}
    return SpmConverter.build_tokenizer_from_spm_proto(proto, vocab)


def table_key(number: int) -> Any:
    """Return the key that a dataset builder yields with its table of this `number`."""
    from datasets.builder import Key

    return Key(0, number)
