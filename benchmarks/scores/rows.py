"""The scoreboard's rows. A corpus or a data set is `FILE` or `SCRIPT:FILE`, in the data folder."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.inputs import MULTILINGUAL

SYSTEMS = ("ours", "before", "flat", "baseline", "lsa", "plain")
OURS, BEFORE, FLAT, BASELINE, LSA, PLAIN = SYSTEMS


@dataclass(frozen=True)
class Labelled:
    """Labelled data, and how it is split."""

    task: str
    data: str
    recipe: str | None = None
    training_documents: int | None = None  # to keep only this many, chosen at random
    folds: int | None = None  # to test on every document


@dataclass(frozen=True)
class Row:
    """A piece of work that is scored."""

    title: str
    labelled: Labelled
    model: str | None = None  # a Hub id or an absolute path; None is to start from scratch
    corpora: tuple[str, ...] = ()  # to pretrain on
    pretraining: dict[str, Any] = field(default_factory=dict)  # options of `jbert pretrain`
    rest_as_corpus: bool = False  # whether --corpus is the whole training split, without labels
    also_excluded: tuple[Labelled, ...] = ()  # so that two rows can share a pretrained model
    fine_tuning: dict[str, Any] = field(default_factory=dict)  # options of the task's command
    score: str | None = None  # if it is not the task's main one
    has_lsa: bool = False
    only_if_named: bool = False

    @property
    def systems(self) -> list[str]:
        """Ours, and then its peers."""
        is_further = bool(self.model and self.corpora)
        has_plain = bool(self.model) and "multi-label" not in self.labelled.task
        optional = {BEFORE: is_further, LSA: self.has_lsa, PLAIN: has_plain}
        optional[FLAT] = self.labelled.task == "ner-layered"
        optional[PLAIN] &= not optional[FLAT]
        return [system for system in SYSTEMS if optional.get(system, True)]


_STOCKMARK = Labelled("ner", "stockmark_ner:labelled/stockmark_ner.json")
_LAW, _JUDGMENTS = Labelled("classify", "labelled/cited_law.jsonl.xz"), "judgments:judgments.tar.xz"
_NEWS = Labelled("classify", "livedoor:livedoor.tar.xz")
_NEWS_PAPER = Labelled("classify", _NEWS.data, "livedoor-paper")
_STATUTES = Labelled("ner-layered", "labelled/statute_definitions_spans.jsonl.xz", folds=2)
_GENERAL = (_NEWS.data, "wikipedia_kyoto.jsonl.xz")

ROWS = {
    "medtxt": Row(
        "MedTxt-CR, multilingual BERT", Labelled("ner", "labelled/medtxt_cr.xml"), MULTILINGUAL
    ),
    "stockmark": Row("Stockmark, multilingual BERT", _STOCKMARK, MULTILINGUAL),
    "stockmark_100": Row(
        "100 of its sentences, with the others as `--corpus`",
        Labelled("ner", _STOCKMARK.data, training_documents=100),
        MULTILINGUAL,
        rest_as_corpus=True,
    ),
    "medweb": Row(
        "MedWeb, multilingual BERT: exact match",
        Labelled("classify-multi-label", "labelled/medweb_ja.tar.xz"),
        MULTILINGUAL,
        score="exact_match",
    ),
    "jsick": Row(
        "JSICK, multilingual BERT",
        Labelled("classify-pairs", "labelled/jsick.tar.xz"),
        MULTILINGUAL,
    ),
    "statutes": Row("Statutes' nested definitions, multilingual BERT", _STATUTES, MULTILINGUAL),
    "statutes_inner": Row(
        "Recall on their inner spans", _STATUTES, MULTILINGUAL, score="inner_recall"
    ),
    "law_tiny": Row(
        "cited_law, BERT-tiny pretrained for 4 minutes",
        _LAW,
        corpora=(_JUDGMENTS,),
        pretraining={"size": "tiny", "minutes": 4},
        has_lsa=True,
    ),
    "law_further": Row(
        "cited_law, multilingual BERT with 20 minutes of `further`",
        _LAW,
        MULTILINGUAL,
        corpora=(_JUDGMENTS,),
        pretraining={"minutes": 20},
        has_lsa=True,
    ),
    "stockmark_scratch": Row(
        "Stockmark, from scratch in 30 minutes",
        _STOCKMARK,
        corpora=_GENERAL,
        pretraining={"minutes": 30},
    ),
    "livedoor_paper": Row(
        "livedoor, from scratch in an hour: the paper's protocol",
        _NEWS_PAPER,
        corpora=_GENERAL,
        pretraining={"minutes": 60},
        also_excluded=(_NEWS,),
    ),
    "livedoor": Row(
        "The same model on whole articles",
        _NEWS,
        corpora=_GENERAL,
        pretraining={"minutes": 60},
        also_excluded=(_NEWS_PAPER,),
    ),
    # These two take no part in choosing the defaults.
    "ud_gsd": Row(
        "UD Japanese GSD, multilingual BERT",
        Labelled("ner", "labelled/ud_gsd.tar.xz"),
        MULTILINGUAL,
        only_if_named=True,
    ),
    "knp": Row(
        "Kyoto's KNP corpus, multilingual BERT",
        Labelled("ner", "labelled/wikipedia_annotated_knp.tar.xz"),
        MULTILINGUAL,
        only_if_named=True,
    ),
}
