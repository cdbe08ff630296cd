"""The graph of BERT and RoBERTa, written directly, because that is faster than a traced one.

Attention is one operator that skips the padding, and a sequence classifier's last layer runs only
at the first token.
"""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from jbert_recipes.exporting.nodes import Nodes
from jbert_recipes.modeling.loading import context_length, first_position

_OPSET, _IR_VERSION = 24, 12


def is_plain_bert(hf_model: Any) -> bool:
    """Return whether `bert_graph` gives the logits of `hf_model`."""
    config = hf_model.config
    return (
        config.model_type in ("bert", "roberta", "xlm-roberta", "camembert", "luke")
        and config.hidden_act == "gelu"
        and not getattr(config, "is_decoder", False)
    )


def bert_graph(hf_model: Any, input_names: list[str]) -> ModelProto:
    """Return the graph of `hf_model`, which takes `input_names` with the padding on the right."""
    is_per_token = "TokenClassification" in type(hf_model).__name__
    shape = ["batch", *(["length"] if is_per_token else []), hf_model.config.num_labels]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
        for name in input_names
    ]
    outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, shape)]
    model = helper.make_model(
        helper.make_graph([], "bert", inputs, outputs),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    add, base = Nodes(model.graph, "bert"), hf_model.base_model
    lengths = add("ReduceSum", "attention_mask", [1], keepdims=0)
    states = _embed(add, hf_model, "token_type_ids" in input_names)
    for layer in base.encoder.layer:
        is_first_only = layer is base.encoder.layer[-1] and not is_per_token
        queries = add("Gather", states, [0], axis=1) if is_first_only else states
        states = _layer(add, layer, queries, states, lengths)
    classifier = hf_model.classifier
    if not is_per_token:
        has_pooler = base.pooler is not None  # RoBERTa's is a part of its classifier
        pooler = base.pooler if has_pooler else classifier
        states = add("Tanh", _linear(add, pooler.dense, add("Squeeze", states, [1])))
        classifier = classifier if has_pooler else classifier.out_proj
    add("Identity", _linear(add, classifier, states), output="logits")
    return model


def _embed(add: Nodes, hf_model: Any, has_segments: bool) -> str:
    module, first = hf_model.base_model.embeddings, first_position(hf_model)
    positions = _array(module.position_embeddings.weight)[first:][: context_length(hf_model)]
    segments = _array(module.token_type_embeddings.weight)
    states = add("Gather", _array(module.word_embeddings.weight), "input_ids")
    if has_segments:
        states = add("Add", states, add("Gather", segments, "token_type_ids"))
    else:
        positions = positions + segments[0]
    length = add("Shape", "input_ids", start=1)
    states = add("Add", states, add("Slice", positions, [0], length))
    return _normalise(add, module.LayerNorm, states)


def _layer(add: Nodes, layer: Any, queries: str, states: str, lengths: str) -> str:
    module, output = layer.attention.self, layer.attention.output
    heads = module.query.out_features // module.attention_head_size
    # A query's weights sum to 1. So the keys' bias changes nothing, and the values' can be added
    # with the next layer's.
    context = add(
        "Attention",
        _linear(add, module.query, queries),
        add("MatMul", states, _array(module.key.weight).T),
        add("MatMul", states, _array(module.value.weight).T),
        *("", "", ""),
        lengths,
        q_num_heads=heads,
        kv_num_heads=heads,
    )
    weight = _array(output.dense.weight)
    bias = _array(output.dense.bias) + weight @ _array(module.value.bias)
    attended = add("Add", add("MatMul", context, weight.T), bias)
    attended = _normalise(add, output.LayerNorm, add("Add", attended, queries))
    hidden = add("Gelu", _linear(add, layer.intermediate.dense, attended))
    added = add("Add", _linear(add, layer.output.dense, hidden), attended)
    return _normalise(add, layer.output.LayerNorm, added)


def _linear(add: Nodes, module: Any, states: str) -> str:
    return add("Add", add("MatMul", states, _array(module.weight).T), _array(module.bias))


def _normalise(add: Nodes, module: Any, states: str) -> str:
    weights = _array(module.weight), _array(module.bias)
    return add("LayerNormalization", states, *weights, epsilon=module.eps)


def _array(weight: Any) -> Any:
    return np.asarray(weight.detach())
