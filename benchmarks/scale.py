"""A corpus ten times larger. Each stage finds what the ones before it left in the cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.tables import Row, figure
from benchmarks.timing import Timed

if TYPE_CHECKING:
    from benchmarks.inputs import Bench


def scale(bench: Bench) -> Iterator[Row]:
    once, tenfold = (_stages(bench, bench.jsonl(_copies(bench.judgments, n))) for n in (1, 10))
    for (name, small), large in zip(once.items(), tenfold.values(), strict=True):
        yield {
            "Stage": name,
            "The judgments": f"{figure(small.seconds)} s, {small.peak_bytes / 1e6:,.0f} MB",
            "Time at ten times": f"{large.seconds / small.seconds:.1f}x",
            "Peak memory at ten times": f"{large.peak_bytes / small.peak_bytes:.2f}x",
        }


def _copies(texts: list[str], count: int) -> Iterator[str]:
    """Each copy has its first 30 hiragana moved along, so that none is a near duplicate."""
    kana = "".join(map(chr, range(0x3042, 0x3060)))
    for number in range(count):
        table = str.maketrans(kana, kana[number:] + kana[:number])
        yield from (text.translate(table) for text in texts)


def _stages(bench: Bench, corpus: Path) -> dict[str, Timed]:
    run: dict[str, Any] = {"corpus": corpus, "cache": bench.fresh()}
    brief = {"size": "mini", "steps": 1, "settings": {"test_tokens": 1000}}
    return {
        "`tokenize`": bench.ours("tokenize", **run, model=bench.vocab, out=bench.fresh()),
        "`audit`": bench.ours("audit", **run, model=bench.vocab),
        "Splitting, and learning a vocabulary": bench.call(learn, **run),
        "`pretrain` for one step": bench.ours("pretrain", **run, **brief, out=bench.fresh()),
    }


def learn(corpus: str) -> None:
    from jbert_recipes.config.pretraining import PretrainRecipe
    from jbert_recipes.corpus.documents import ReadOptions
    from jbert_recipes.corpus.sources.resolve import find_source
    from jbert_recipes.pretraining.data.prepare import prepare_corpus

    prepare_corpus(PretrainRecipe(), [find_source(corpus)], [], ReadOptions(), None, None)
