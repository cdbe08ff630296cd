"""A report's tables, as text that a page and Markdown can both show."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from jbert_recipes.studies.wording import score_title

Json = dict[str, Any]
Rows = dict[Any, Json]  # by a tuple of labels

_ACCURACIES = {"mlm_accuracy": "MLM", "nsp_accuracy": "NSP"}
_COLUMNS = {
    "deviation": "Spread",
    "difference": "Difference",
    "interval": "95% interval",
    "verdict": "Verdict",
    "learning_rate": "Rate",
    "pretraining_minutes": "Pretraining, minutes",
    "pretraining_tokens": "Pretraining, tokens",
    "fine_tuning_minutes": "Fine-tuning, minutes a seed",
    "characters_per_second": "Prediction, characters a second",
    "model": "Best seed's folder",
    "whole_word_accuracy": "Whole words",
    "tokens_per_sentence": "Tokens a sentence",
    "unknown": "[UNK]",
    "unknown_percent": "[UNK], %",
    "sentences_over_128_tokens": "Over 128 tokens",
    "sentences_over_512_tokens": "Over 512 tokens",
    "sentences_over_4096_bytes": "Sentences over 4,096 bytes",
    "cut_anywhere": "Of those, with no comma to cut at",
}
_COLUMNS |= {f"{a}_{b}": f"{c}, {a}" for a in ("train", "test") for b, c in _ACCURACIES.items()}
_FORMATS = {"tokens_per_sentence": ".2f", "learning_rate": "g", "difference": "+.4f"}
_FORMATS |= dict.fromkeys(("pretraining_minutes", "fine_tuning_minutes"), ",.1f")


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    is_text: list[bool]  # for each column


def task_tables(report: Json, name: str) -> list[Table]:
    task = report["tasks"][name]
    score, compared = task["score"], {(c["arm"], c["against"]): c for c in task["comparisons"]}
    scores, costs = {}, {}
    for arm, own in task["arms"].items():
        row = own["mean"] | {"deviation": own.get("deviation", {}).get(score)}
        scores[arm,] = row | _compared(compared.pop((arm, report["baseline"]), None))
        costs[arm,] = _costs(report["arms"][arm], own["runs"], score)
    others = {pair: _compared(own) for pair, own in compared.items()}
    folds = f" over {task['folds']} folds" if task["folds"] else ""
    caption = (
        f"Means over the seeds, on {task['test_documents']:,} test documents{folds}. The spread is "
        f"the standard deviation of {score_title(score)}, and differences are from {report['baseline']}."
    )
    data = {(split,): own for split, own in task["data"].items()}
    counted = f"The labelled data{' of the first fold' * bool(folds)}, in MeCab's words."
    return [
        *_table(report, f"scores/{name}", caption, ["Arm"], scores),
        *_table(report, "", "Other comparisons.", ["Arm", "Against"], others),
        *_table(report, "", "What each arm costs.", ["Arm"], costs),
        *_table(report, f"data/{name}", counted, ["Split"], data),
    ]


def pretraining_tables(report: Json) -> list[Table]:
    accuracies, along, tokens = Rows(), Rows(), Rows()
    for name, arm in report["arms"].items():
        own, domain = arm.get("pretraining", {}), arm.get("domain", {})
        row = {
            f"{split}_{key}": own.get(split, {}).get(key)
            for key in _ACCURACIES
            for split in ("train", "test")
        }
        if domain and not domain.get("trained_on_documents"):
            row["whole_word_accuracy"] = domain["whole_word_accuracy"]
        if own or domain:
            accuracies[name,] = row
        if own:
            along |= {(name, *where): scores for where, scores in _along(own["phases"])}
            tokens |= {(name, split): counts for split, counts in _tokens(own["data"])}
    words = max(arm.get("domain", {}).get("whole_words", 0) for arm in report["arms"].values())
    caption = (
        "Accuracies. MLM and NSP are on each arm's own corpus and vocabulary. Only the whole words "
        f"compare across those: every model restores the same {words:,} held-out words of "
        f"“{report['domain']}”."
    )
    corpora = {(name,): own for name, own in report["corpora"].items()}
    return [
        *_table(report, "accuracies", caption, ["Arm"], accuracies),
        *_table(
            report, "along", "Held-out accuracies along the way.", ["Arm", "Phase", "Done"], along
        ),
        *_table(
            report, "corpora", "The corpora, before anything is left out.", ["Corpus"], corpora
        ),
        *_table(report, "tokens", "Each arm's text, as tokens.", ["Arm", "Split"], tokens),
    ]


def _compared(own: Json | None) -> Json:
    if own is None:
        return {"difference": None, "interval": None, "verdict": None}
    interval = own["interval"] and "{:+.4f} to {:+.4f}".format(*own["interval"])
    return {"difference": own["value"], "interval": interval, "verdict": own["verdict"]}


def _costs(arm: Json, runs: list[Json], score: str) -> Json:
    made = arm.get("pretraining", {}).get("training", {})
    seconds = [run["training"]["seconds"] for run in runs if "training" in run]
    best = max(runs, key=lambda run: run.get("validation", {}).get(score, 0))
    return {
        "pretraining_minutes": made["seconds"] / 60 if made else None,
        "pretraining_tokens": made.get("tokens"),
        "fine_tuning_minutes": fmean(seconds) / 60 if seconds else None,
        "learning_rate": best.get("validation", {}).get("learning_rate"),
        "characters_per_second": runs[0].get("characters_per_second"),
        "model": best.get("model"),
    }


def _along(phases: list[Json]) -> Iterator[tuple[tuple[str, str], Json]]:
    for number, phase in enumerate(phases, 1):
        inside = phase.get("test_along", [])
        points = [phase.get("test_at_start"), *inside, phase["test"] | {"step": phase["steps"]}]
        for place, own in enumerate(points):
            if own:
                scores = {f"test_{key}": own.get(key) for key in _ACCURACIES}
                done = f"{place / (len(inside) + 1):.0%}"
                yield (str(number), done), {"step": own.get("step", 0), **scores}


def _tokens(data: Json) -> Iterator[tuple[str, Json]]:
    parts = {
        split: own | {"unknown": round(own["unknown_rate"] * own["tokens"])}
        for split, own in ((split, data[split]) for split in ("train", "test"))
    }
    parts["all"] = {key: own + parts["test"][key] for key, own in parts["train"].items()}
    for split, own in parts.items():
        row = {key: own[key] for key in ("documents", "sentences")}
        row |= {"tokens_per_sentence": own["tokens"] / own["sentences"], "unknown": own["unknown"]}
        row |= {"unknown_percent": 100 * own["unknown"] / own["tokens"]}
        yield (
            split,
            row
            | {key: own[key] for key in ("sentences_over_128_tokens", "sentences_over_512_tokens")},
        )


def _table(report: Json, name: str, caption: str, labels: list[str], rows: Rows) -> Iterator[Table]:
    """Nothing if there are no rows. A published figure stands beside ours."""
    published = report["published"].get(name, {})
    theirs = {key: published.get("/".join(key), {}) for key in rows}
    every = dict.fromkeys(column for row in rows.values() for column in row)
    columns = [
        c for c in every if any(r.get(c) is not None or c in theirs[k] for k, r in rows.items())
    ]

    def cell(key: tuple[str, ...], column: str) -> str:
        value, beside = rows[key].get(column), theirs[key].get(column)
        form = _FORMATS.get(column, {int: ",", float: ".4f"}.get(type(value), ""))
        return ("" if value is None else format(value, form)) + (
            f" ({beside:,})" if beside is not None else ""
        )

    arms = (arm for task in report["tasks"].values() for arm in task["arms"].values())
    titles = _COLUMNS | {score: score_title(score) for arm in arms for score in arm["mean"]}
    if rows and columns:
        yield Table(
            caption + " The published figures are in parentheses." * any(theirs.values()),
            labels + [titles.get(column, column.capitalize()) for column in columns],
            [[*key, *(cell(key, column) for column in columns)] for key in rows],
            [True] * len(labels) + [column in ("verdict", "model") for column in columns],
        )
