"""Each use of a library's private name still works, and there is none outside hf_internals.py."""

import ast
import importlib
import io
import json
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
import sentencepiece
import torch
import transformers
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer, models

from jbert_recipes import hf_internals

ROOT = Path(__file__).parent.parent
TINY = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 9}


def test_trainer_keeps_to_one_gpu_of_several(tmp_path, monkeypatch):
    with hf_internals.restoring_accelerate_state(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.cuda, "device_count", lambda: 4)
        patch.delenv("ACCELERATE_USE_CPU", raising=False)
        arguments = transformers.TrainingArguments(tmp_path, per_device_train_batch_size=1)
        assert arguments.train_batch_size == 4
        hf_internals.use_at_most_one_gpu(arguments)
        assert arguments.train_batch_size == 1


def test_the_callers_accelerator_survives_another_trainer(tmp_path):
    with hf_internals.restoring_accelerate_state():
        accelerator = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=3)
        with hf_internals.restoring_accelerate_state():
            transformers.TrainingArguments(tmp_path, use_cpu=True)
            assert Accelerator(cpu=True, gradient_accumulation_steps=5).mixed_precision == "no"
        assert accelerator.mixed_precision == AcceleratorState().mixed_precision == "bf16"
        assert (accelerator.gradient_accumulation_steps, accelerator.num_processes) == (3, 1)


def test_trackers_are_listed_with_whether_they_are_installed():
    found = hf_internals.trackers()
    assert found["tensorboard"] is True
    assert found["wandb"] == transformers.is_wandb_available()


def test_kernels_from_the_hub_are_replaced():
    kernels = {"attn_implementation": "someone/kernel", "experts_implementation": "someone/kernel"}
    config = transformers.BertConfig(**TINY, **kernels)
    assert list(vars(config).values()).count("someone/kernel") == 2
    hf_internals.use_torch_kernels(config)
    assert "someone/kernel" not in vars(config).values()
    eager = transformers.BertConfig(**TINY, attn_implementation="eager")
    hf_internals.use_torch_kernels(eager)
    output = transformers.BertModel(eager)(torch.tensor([[1, 2]]), output_attentions=True)
    assert output.attentions[0].shape == (1, 2, 2, 2)


@pytest.mark.parametrize("model_type", ["bert", "modernbert"])
def test_we_know_when_auto_tokenizer_ignores_the_saved_class(tmp_path, model_type):
    vocab = {name: n for n, name in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(tmp_path)
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    is_ignored = not isinstance(loaded, transformers.BertTokenizer)
    assert hf_internals.auto_tokenizer_ignores_class(model_type) == is_ignored
    assert is_ignored == (model_type == "modernbert")


def test_activations_are_found_by_name():
    values = torch.linspace(-2, 2, 9)
    assert torch.equal(hf_internals.activation("gelu")(values), torch.nn.functional.gelu(values))
    assert torch.equal(hf_internals.activation("tanh")(values), values.tanh())


@pytest.mark.parametrize("buckets", [8, -1])
def test_deberta_buckets_are_the_models(buckets):
    config = transformers.DebertaV2Config(
        **TINY, relative_attention=True, position_buckets=buckets, max_position_embeddings=32
    )
    encoder, positions = transformers.DebertaV2Model(config).encoder, torch.arange(32)
    found = hf_internals.deberta_buckets(positions[:, None] - positions, encoder)
    assert torch.equal(found, encoder.get_rel_pos(torch.zeros(1, 32, 8))[0])


def test_tokenizer_arguments_are_what_is_saved(tmp_path):
    backend = Tokenizer(models.WordLevel({"[UNK]": 0}, "[UNK]"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, padding_side="left")
    arguments = hf_internals.tokenizer_arguments(tokenizer)
    assert arguments["padding_side"] == "left"
    arguments["model_input_names"] = tokenizer.model_input_names = ["input_ids"]
    tokenizer.save_pretrained(tmp_path)
    saved = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert saved["model_input_names"] == ["input_ids"]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_converted_sentencepiece_model_gives_the_same_ids(model_type):
    texts, model = ["先手は歩を突いた。", "後手は角を引いた。", "先手は 角を打った。"], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts * 5),
        model_writer=model,
        model_type=model_type,
        vocab_size=30,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    expected = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(texts)
    tokenizer = hf_internals.tokenizer_from_sentencepiece(ModelProto.FromString(model.getvalue()))
    assert [tokenizer.encode(text).ids for text in texts] == expected


def test_datasets_takes_our_keys_for_tables(tmp_path):
    class Numbers(datasets.ArrowBasedBuilder):
        def _info(self):
            return datasets.DatasetInfo()

        def _split_generators(self, dl_manager):
            return [datasets.SplitGenerator("train")]

        def _generate_tables(self):
            for number in range(3):
                yield hf_internals.table_key(number), pa.table({"number": [number]})

    builder = Numbers(cache_dir=str(tmp_path))
    builder.download_and_prepare()
    assert list(builder.as_dataset("train")["number"]) == [0, 1, 2]


LIBRARIES = ("transformers", "datasets", "accelerate")
DOCUMENTED_MODULES = ("transformers.utils.logging", "accelerate.utils")
# The libraries' guides tell the author of a subclass to write these.
DOCUMENTED_HOOKS = {"_info", "_split_generators", "_generate_tables", "_generate_examples"}
DOCUMENTED_HOOKS |= {"_tokenize", "_convert_token_to_id", "_convert_id_to_token"}
OF_PYTHON_AND_TORCH = ("_replace", "_fields", "_asdict", "_make", "_exit", "_foreach_")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def defined_names(tree):
    """The functions, variables and attributes of `self` that a module defines."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield name


def private_uses(tree, ours):
    """Deep imports, private attributes that are not `ours`, and overridden private methods."""
    imported = {library: library for library in LIBRARIES}
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names if is_deep(alias.name))
            case ast.ImportFrom(module=str(module), names=names):
                for alias in names:
                    imported[alias.asname or alias.name] = path = f"{module}.{alias.name}"
                    is_hidden = module in LIBRARIES and is_private(alias.name)
                    if is_hidden or (is_deep(module) and is_deep(path)):
                        yield path
            case (
                ast.Attribute(attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "setattr" | "hasattr"),
                    args=[_, ast.Constant(value=name), *_],
                )
            ) if is_private(name) and name not in ours:
                if not name.startswith(OF_PYTHON_AND_TORCH):
                    yield name
    for node in ast.walk(tree):
        for base in node.bases if isinstance(node, ast.ClassDef) else ():
            library, _, name = imported.get(text := ast.unparse(base), text).partition(".")
            if library in LIBRARIES:
                inherited = set(dir(getattr(importlib.import_module(library), name, None)))
                overridden = inherited & set(defined_names(node)) - DOCUMENTED_HOOKS
                yield from filter(is_private, overridden)


def is_deep(module):
    library, _, rest = module.partition(".")
    return library in LIBRARIES and bool(rest) and not module.startswith(DOCUMENTED_MODULES)


@pytest.mark.parametrize(
    "code",
    [
        "from transformers.activations import ACT2FN",
        "import datasets.builder",
        "arguments._n_gpu = 1",
        "getattr(config, '_attn_implementation', None)",
        "from transformers import Trainer\nclass T(Trainer):\n def _prepare_inputs(self): ...",
    ],
)
def test_the_search_finds_each_kind_of_use(code):
    tree = ast.parse(code)
    assert len(list(private_uses(tree, set(defined_names(tree))))) == 1


def test_no_other_module_uses_a_private_name():
    folders = ("jbert_recipes", "dataset_scripts", "recipes")
    trees = {
        str(path.relative_to(ROOT)): ast.parse(path.read_text("utf-8"))
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        if path.name != "hf_internals.py"
    }
    ours = {name for tree in trees.values() for name in defined_names(tree)}
    assert [(path, use) for path, tree in trees.items() for use in private_uses(tree, ours)] == []
