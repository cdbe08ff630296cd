"""The float32 graph of a transformers model, from the same inputs to the same `logits`."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.exporting.bert_graph import bert_graph, is_plain_bert
from jbert_recipes.modeling.loading import limits_of


def float_graph(hf_model: Any) -> onnx.ModelProto:
    """Return the graph of `hf_model`, a sequence or token classifier on the CPU."""
    names = limits_of(hf_model).input_names
    return (bert_graph if is_plain_bert(hf_model) else traced_graph)(hf_model, names)


def traced_graph(hf_model: Any, input_names: list[str]) -> onnx.ModelProto:
    """Record what `hf_model` does with a batch of `input_names`. This suits any architecture.

    A trace can miss code that depends on the length, so the export is checked at other lengths.
    """
    mask = torch.tensor([[1] * 7, [1] * 4 + [0] * 3])
    inputs = {"input_ids": 5 * mask, "attention_mask": mask, "token_type_ids": 0 * mask}
    hf_model.set_attn_implementation("eager")
    # A graph of over 2 GB can only be written to a folder.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        path = str(Path(scratch, "traced.onnx"))
        try:
            torch.onnx.export(
                _Logits(hf_model, input_names).eval(),
                tuple(inputs[name] for name in input_names),
                path,
                input_names=input_names,
                output_names=["logits"],
                dynamic_axes={name: {0: "batch", 1: "length"} for name in input_names},
                opset_version=20,
                dynamo=False,  # the newer exporter is much slower, and needs another package
            )
        except Exception as error:  # each architecture fails in its own way
            kind = hf_model.config.model_type
            raise JbertError(f"cannot export a {kind} model: {first_line(error)}") from error
        model = onnx.load(path)
    model.graph.output[0].type.tensor_type.ClearField("shape")  # it has the trace's sizes
    return model


class _Logits(torch.nn.Module):
    def __init__(self, hf_model: Any, input_names: list[str]) -> None:
        super().__init__()
        self.model, self._names = hf_model, input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self._names, inputs, strict=True))).logits
