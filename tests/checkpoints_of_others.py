"""Small models with random weights, in the layouts that other people's checkpoints have."""

import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import TemplateProcessing

from jbert_recipes.text.normalising import full_width

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 96,
}
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]

AUTO_CLASSES = {
    "classify": transformers.AutoModelForSequenceClassification,
    "ner": transformers.AutoModelForTokenClassification,
}


def characters(texts):
    return sorted({character for text in texts for character in text if not character.isspace()})


def by_character(texts):
    """As the multilingual BERT's: each kanji is a word."""
    entries = [*SPECIALS, *(p + c for c in characters(texts) for p in ("", "##"))]
    ids = {entry: number for number, entry in enumerate(entries)}
    return transformers.BertTokenizer(ids, do_lower_case=False)


def sentence_piece(texts, order=("<s>", "<pad>", "</s>", "<unk>", "<mask>", "<cls>", "<sep>")):
    """As ModernBERT-Ja's is thought to be: it has <cls> and <sep>, but uses <s> and </s>."""
    pieces = ["▁", *characters(texts), "します", "ました", "を入れ", "<", ">"]
    scored = [(piece, 0.0) for piece in order] + [(p, -8.0) for p in dict.fromkeys(pieces)]
    backend = Tokenizer(models.Unigram(scored, order.index("<unk>")))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return _wrapped(backend, cls_token="<cls>", sep_token="<sep>")


def byte_pairs(texts):
    """As RoBERTa's, with one special token numbered after the learnt ones."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=6,
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    return _wrapped(backend, cls_token="<s>", sep_token="</s>")


def _wrapped(backend, **tokens):
    around = [(token, backend.token_to_id(token)) for token in ("<s>", "</s>")]
    backend.post_processor = TemplateProcessing("<s> $A </s>", None, around)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="<pad>",
        unk_token="<unk>",
        mask_token="<mask>",
        **tokens,
    )


KINDS = {
    "bert": (by_character, {}),
    "distilbert": (by_character, {"hidden_dim": 64}),
    "roberta": (byte_pairs, {"type_vocab_size": 1}),
    "deberta-v2": (sentence_piece, {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
    "modernbert": (sentence_piece, {"local_attention": 16}),
}


def write_masked_lm(folder, kind, texts):
    make_tokenizer, options = KINDS[kind]
    tokenizer = make_tokenizer(texts)
    first, last = tokenizer("").input_ids
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        **dict.fromkeys(("bos_token_id", "cls_token_id"), first),
        **dict.fromkeys(("eos_token_id", "sep_token_id"), last),
        **SMALL,
        **options,
    )
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_kyoto(folder, texts, entries=None):
    """The Kyoto BERT's layout: no model type, no tokenizer config, and old names for weights."""
    if entries is None:
        own = [p + c for c in characters(map(full_width, texts)) for p in ("", "##")]
        entries = [*SPECIALS, *own, "先手", "後手"]
        entries += [full_width(f"unused{n}") for n in range(32_006 - len(entries))]
    folder.mkdir()
    (folder / "vocab.txt").write_text("".join(f"{entry}\n" for entry in entries), "utf-8")
    config = SMALL | {"vocab_size": len(entries), "max_position_embeddings": 512}
    (folder / "bert_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    model = transformers.BertForPreTraining(transformers.BertConfig(**config))
    for weight in model.parameters():
        weight.data += 0.01 * torch.randn_like(weight)
    weights = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): weight
        for name, weight in model.state_dict().items()
        if name != "cls.predictions.decoder.bias"
    }
    torch.save(weights, folder / "pytorch_model.bin")
    return model
