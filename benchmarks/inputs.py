"""The benchmarks' corpora and models, made from the data folder when first asked for."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import jbert_recipes
from benchmarks.stock.text import SENTENCE_END
from benchmarks.timing import Timer
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.vocabulary import ModelLimits
from jbert_recipes.training.hardware import start_hardware

MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
DISTILLED = "distilbert/distilbert-base-multilingual-cased"
XLM = "FacebookAI/xlm-roberta-base"


class Bench(Timer):
    def __init__(self, data: Path, scratch: Path, options: Any) -> None:
        super().__init__(scratch)
        self._data, self.options = data.absolute(), options
        self.hardware = start_hardware(PretrainRecipe())
        self.precision = self.hardware.precision

    def file(self, name: str) -> Path:
        if not (path := self._data / name).exists():
            raise FileNotFoundError(f"{path} is missing; docs/performance.md lists the data")
        return path

    def jsonl(self, rows: Iterable[Any]) -> Path:
        with (path := self.fresh() / "rows.jsonl").open("w", encoding="utf-8") as file:
            for row in rows:
                record = {"text": row} if isinstance(row, str) else row
                print(json.dumps(record, ensure_ascii=False), file=file)
        return path

    @property
    def vocab(self) -> Path:
        return self.file("vocabularies/tohoku_v3")

    @cached_property
    def judgments(self) -> list[str]:
        return list(jbert_recipes.load_corpus(f"judgments:{self.file('judgments.tar.xz')}")["text"])

    @cached_property
    def articles(self) -> list[dict[str, str]]:
        """livedoor's articles, shuffled."""
        rows = jbert_recipes.load_corpus(f"livedoor:{self.file('livedoor.tar.xz')}")
        return list(rows.select_columns(["text", "label"]).shuffle(0))

    @cached_property
    def entities(self) -> list[dict[str, Any]]:
        path = self.file("labelled/stockmark_ner.json")
        documents = documents_from(path, ReadOptions(spans="required"))
        return [{"text": document.text, "entities": document.entities} for document in documents]

    @cached_property
    def kyoto(self) -> list[str]:
        return list(jbert_recipes.load_corpus(self.file("wikipedia_kyoto.jsonl.xz"))["text"])

    def sentences(self, count: int) -> Path:
        """Write a corpus of `count` documents, of one sentence each."""
        lines = (
            line for text in self.kyoto for line in re.split("\n", SENTENCE_END.sub("\n", text))
        )
        return self.jsonl(islice(cycle(filter(str.strip, lines)), count))

    def hub(self, name: str) -> str:
        """Download the model `name` and return its folder, so that no timing uses the network."""
        from huggingface_hub import snapshot_download

        wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.txt"]
        return str(snapshot_download(name, allow_patterns=wanted))

    def with_handling(self, handling: Handling) -> Path:
        """The same vocabulary, after another analyser."""
        vocabulary = load_vocabulary(str(self.vocab)).with_handling(handling)
        vocabulary.save(folder := self.fresh(), ModelLimits(512))
        return folder

    def untrained(self, size: str) -> Path:
        """A BERT with a tokenizer that gives offsets, which plain transformers needs for NER."""
        from transformers import BertForPreTraining, BertTokenizer

        from jbert_recipes.pretraining.init.from_scratch import bert_config

        vocabulary, folder = load_vocabulary(str(self.vocab)), self.fresh()
        ids = {token: number for number, token in enumerate(vocabulary.word_pieces() or [])}
        BertTokenizer(ids, do_lower_case=False, model_max_length=512).save_pretrained(folder)
        BertForPreTraining(bert_config(size, vocabulary.special)).save_pretrained(folder)
        return folder
