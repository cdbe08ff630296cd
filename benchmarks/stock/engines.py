"""ONNX Runtime and CTranslate2 in plain int8 use, as each one's manual describes it.

They give only logits, so they run behind our tokenizing and decoding, in sorted batches of 8.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jbert_recipes.errors import require
from jbert_recipes.inference.onnx_backend import import_runtime
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds

type Engine = Callable[[dict[str, Any]], Any]  # from a padded batch to its logits

_BATCH = 8


@dataclass(frozen=True)
class SortedBatches:
    engine: Engine
    special: SpecialIds

    def __call__(self, texts: EncodedTexts, windows: Windows) -> Iterator[tuple[Any, Any]]:
        order = windows.sizes.argsort(kind="stable")
        for start in range(0, len(order), _BATCH):
            chosen = order[start : start + _BATCH]
            yield chosen, self.engine(windows.inputs(chosen, texts, self.special))


def onnx_runtime(model: Path, folder: Path) -> Engine:
    """A traced BERT tagger, after the runtime's transformer optimiser and `quantize_dynamic`."""
    runtime = import_runtime()
    if not (path := folder / "peer.onnx").exists():
        import onnx
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model
        from transformers import AutoModelForTokenClassification

        from jbert_recipes.exporting.graphs import traced_graph

        hf_model = AutoModelForTokenClassification.from_pretrained(model)
        graph, config = traced_graph(hf_model, ["input_ids", "attention_mask"]), hf_model.config
        fused = optimize_model(
            graph, "bert", config.num_attention_heads, config.hidden_size, opt_level=0
        )
        fused.model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
        types = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        # Its manual advises `reduce_range` for a processor without VNNI, where sums can saturate.
        quantize_dynamic(
            fused.model, path, per_channel=True, reduce_range=True, extra_options=types
        )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(path, options)
    kinds = {x.name: np.int32 if "int32" in x.type else np.int64 for x in session.get_inputs()}
    return lambda batch: session.run(None, {k: batch[k].astype(t) for k, t in kinds.items()})[0]


def ctranslate2(model: Path, folder: Path) -> Engine:
    """It converts only the encoder, so the classifier is in NumPy."""
    from safetensors import safe_open

    library = require("ctranslate2", "ctranslate2")
    if not (path := folder / "peer").exists():
        library.converters.TransformersConverter(str(model)).convert(str(path), quantization="int8")
    encoder = library.Encoder(str(path), compute_type="int8", intra_threads=1)
    with safe_open(model / "model.safetensors", "np") as file:
        weight, bias = (file.get_tensor(f"classifier.{name}") for name in ("weight", "bias"))

    def logits(batch: dict[str, Any]) -> Any:
        rows = zip(batch["input_ids"].tolist(), batch["attention_mask"].sum(1), strict=True)
        output = encoder.forward_batch([ids[:length] for ids, length in rows])
        return np.asarray(output.last_hidden_state) @ weight.T + bias

    return logits
