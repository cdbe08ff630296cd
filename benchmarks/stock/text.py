"""Reading, tokenizing, counting and learning a vocabulary, in `datasets.map`."""

import json
import os
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SENTENCE_END = re.compile(r"(?<=。)(?![」』)）])")
_LONGEST = 10_000  # MeCab fails on megabytes


def texts(source: Path) -> Iterator[str]:
    """The UTF-8 .txt files of a folder or a tar archive."""
    if source.is_dir():
        yield from (path.read_text("utf-8") for path in sorted(source.rglob("*.txt")))
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if member.name.endswith(".txt") and (stream := archive.extractfile(member)):
                yield stream.read().decode()


def load(corpus: str) -> Any:
    from datasets import Dataset

    if corpus.endswith(".jsonl"):
        return Dataset.from_json(corpus)
    return Dataset.from_dict({"text": list(texts(Path(corpus)))})


def sentences_of(text: str) -> list[str]:
    whole = (
        sentence for sentence in SENTENCE_END.split(text.replace("\n", "")) if sentence.strip()
    )
    return [
        sentence[n : n + _LONGEST] for sentence in whole for n in range(0, len(sentence), _LONGEST)
    ] or [""]


def mapped(rows: Any, function: Any) -> Any:
    """In batches, with a worker for each core unless there is too little to repay them."""
    cores = len(os.sched_getaffinity(0)) if rows.data.nbytes > 2_000_000 else 1
    return rows.map(
        function,
        batched=True,
        batch_size=256,
        input_columns="text",
        remove_columns=rows.column_names,
        num_proc=cores if cores > 1 else None,
    )


def encoded(rows: Any, tokenizer: Any) -> Any:
    """A list of ids for each sentence."""

    def encode(batch: list[str]) -> dict[str, Any]:
        split = list(map(sentences_of, batch))
        ids = iter(
            tokenizer(
                [sentence for document in split for sentence in document],
                add_special_tokens=False,
                return_attention_mask=False,
                return_token_type_ids=False,
                verbose=False,
            ).input_ids
        )
        return {"input_ids": [[next(ids) for _ in document] for document in split]}

    return mapped(rows, encode)


def tokenizer_of(model: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model, trust_remote_code=True)


def tokenize(corpus: str, model: str, out: str) -> None:
    encoded(load(corpus), tokenizer_of(model)).save_to_disk(out)


def dataset(corpus: str, out: str) -> None:
    load(corpus).to_parquet(f"{out}/train.parquet")


def dataset_of_files(corpus: str, out: str) -> None:
    """A folder through `load_dataset`, which is the documented way, and slower than `load`."""
    from datasets import load_dataset

    rows = load_dataset("text", data_dir=corpus, sample_by="document", split="train")
    rows.to_parquet(f"{out}/train.parquet")


def audit(corpus: str, model: str) -> None:
    """Less than ours: no words, no near duplicates, and nothing about wrapped or garbled text."""
    import pyarrow.compute as pc

    rows, tokenizer = load(corpus), tokenizer_of(model)
    sentences = pc.list_flatten(encoded(rows, tokenizer).data["input_ids"])
    ids, copies = pc.list_flatten(sentences), Counter(rows["text"])
    unknown = pc.sum(pc.equal(ids, tokenizer.unk_token_id)).as_py()
    print(json.dumps([len(rows), len(sentences), len(ids), unknown, len(rows) - len(copies)]))


def learnt_tokenizer(rows: Any, out: str) -> Any:
    from tokenizers import BertWordPieceTokenizer
    from transformers import BertJapaneseTokenizer

    def over(vocabulary: str) -> Any:
        mecab = {"mecab_dic": "unidic_lite"}
        return BertJapaneseTokenizer(vocabulary, word_tokenizer_type="mecab", mecab_kwargs=mecab)

    Path(path := f"{out}/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    first = over(path)

    def segment(batch: list[str]) -> dict[str, Any]:
        sentences = (sentence for text in batch for sentence in sentences_of(text))
        return {
            "words": [" ".join(first.word_tokenizer.tokenize(sentence)) for sentence in sentences]
        }

    pieces = BertWordPieceTokenizer(handle_chinese_chars=False, lowercase=False)
    lines = (batch["words"] for batch in mapped(rows, segment).iter(1000))
    pieces.train_from_iterator(lines, 32_000, limit_alphabet=6000, show_progress=False)
    return over(pieces.save_model(out)[0])
