"""A new BERT of the recipe's size, with the recipe's initial weights."""

import math

import torch
from transformers import BertConfig, BertForPreTraining

from jbert_recipes.config.pretraining import HEAD_SIZE, MAX_LENGTH, SIZES, ResolvedPretrainRecipe
from jbert_recipes.pretraining.init.cooccurrence import cooccurrence_vectors
from jbert_recipes.pretraining.init.local_attention import RESERVED, attend_to_neighbours
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds

# A word embedding's starting length, at any size. BERT's own, 0.02 a dimension, is too short for
# the tied output layer to be confident of anything until training has stretched it.
_EMBEDDING_LENGTH = 1.0
_COUNTED_FRACTION = 0.97  # of that length; the rest is noise, which tells similar words apart


def bert_config(size: str, special: SpecialIds) -> BertConfig:
    """Return the config of a BERT of this `size`, for the vocabulary that `special` describes."""
    layers, hidden = SIZES[size]
    return BertConfig(
        vocab_size=special.size,
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=hidden // HEAD_SIZE,
        intermediate_size=4 * hidden,
        max_position_embeddings=MAX_LENGTH,
        pad_token_id=special.pad,
    )


@torch.no_grad()
def initial_model(
    recipe: ResolvedPretrainRecipe, special: SpecialIds, stream: TokenStream
) -> BertForPreTraining:
    """Return a new BERT, with the initial weights that a recipe asks for.

    Args:
        recipe: The run's recipe, which gives the size, the seed and the `model` keys.
        special: The vocabulary's size and special tokens.
        stream: The training tokens, from which the embeddings may be counted.
    """
    torch.manual_seed(recipe.seed)
    model = BertForPreTraining(bert_config(recipe.size, special))
    model.config.pretrained_with = recipe.optimizer.name  # fine-tuning reads this
    neighbours = recipe.model.attention == "neighbour"
    if recipe.model.embeddings == "cooccurrence":
        counts = torch.from_numpy(stream.frequencies(special.size)) + 0.1
        model.cls.predictions.decoder.bias.copy_((counts / counts.sum()).log())

        words = model.bert.embeddings.word_embeddings.weight[:, RESERVED if neighbours else 0 :]
        counted = cooccurrence_vectors(stream, special.size, words.shape[1], recipe.seed)
        noise = torch.nn.functional.normalize(words) * math.sqrt(1 - _COUNTED_FRACTION**2)
        words.copy_(_EMBEDDING_LENGTH * (_COUNTED_FRACTION * torch.from_numpy(counted) + noise))
    if neighbours:
        attend_to_neighbours(model.bert)
    return model
