"""A report's tables, as text that a page and Markdown can both show."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from jbert_recipes.studies.store import Json
from jbert_recipes.studies.wording import score_title

_TableRows = dict[Any, Json]  # each row's values by column, under the tuple of its labels

_ACCURACIES = {"mlm_accuracy": "MLM", "nsp_accuracy": "NSP"}
_COLUMNS = {
    "deviation": "Standard deviation",
    "difference": "Difference",
    "interval": "95% interval",
    "verdict": "Verdict",
    "learning_rate": "Learning rate",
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
    """One table of a report, with its cells already formatted."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    is_text: list[bool]  # for each column, whether it is aligned left


def task_tables(report: Json, name: str) -> list[Table]:
    """Return the tables of the task `name` in `report`."""
    task = report["tasks"][name]
    score, compared = task["score"], {(c["arm"], c["against"]): c for c in task["comparisons"]}
    scores, costs = {}, {}
    for arm, result in task["arms"].items():
        row = result["mean"] | {"deviation": result.get("deviation", {}).get(score)}
        scores[arm,] = row | _compared(compared.pop((arm, report["baseline"]), None))
        costs[arm,] = _costs(report["arms"][arm], result["runs"], score)
    others = {pair: _compared(comparison) for pair, comparison in compared.items()}
    folds = f" over {task['folds']} folds" if task["folds"] else ""
    caption = (
        f"Means over the seeds, on {task['test_documents']:,} test documents{folds}. The standard "
        f"deviation is of {score_title(score)}, and differences are from {report['baseline']}."
    )
    data = {(split,): counts for split, counts in task["data"].items()}
    which = " of the first fold" if folds else ""
    counted = f"The labelled data{which}, in MeCab's words."
    return [
        *_table(report, f"scores/{name}", caption, ["Arm"], scores),
        *_table(report, "", "Other comparisons.", ["Arm", "Against"], others),
        *_table(report, "", "What each arm costs.", ["Arm"], costs),
        *_table(report, f"data/{name}", counted, ["Split"], data),
    ]


def pretraining_tables(report: Json) -> list[Table]:
    """Return the tables about the pretraining and the corpora in `report`."""
    accuracies, along, tokens = _TableRows(), _TableRows(), _TableRows()
    for name, arm in report["arms"].items():
        metrics, domain = arm.get("pretraining", {}), arm.get("domain", {})
        row = {
            f"{split}_{key}": metrics.get(split, {}).get(key)
            for key in _ACCURACIES
            for split in ("train", "test")
        }
        if domain and not domain.get("trained_on_documents"):
            row["whole_word_accuracy"] = domain["whole_word_accuracy"]
        if metrics or domain:
            accuracies[name,] = row
        if metrics:
            along |= {(name, *where): scores for where, scores in _along(metrics["phases"])}
            tokens |= {(name, split): counts for split, counts in _tokens(metrics["data"])}
    words = max(arm.get("domain", {}).get("whole_words", 0) for arm in report["arms"].values())
    caption = (
        "Accuracies. MLM and NSP are on each arm's own corpus and vocabulary. Only the whole words "
        f"compare across those: every model restores the same {words:,} held-out words of "
        f"“{report['domain']}”."
    )
    corpora = {(name,): counts for name, counts in report["corpora"].items()}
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


def _compared(comparison: Json | None) -> Json:
    if comparison is None:
        return {"difference": None, "interval": None, "verdict": None}
    interval = comparison["interval"] and "{:+.4f} to {:+.4f}".format(*comparison["interval"])
    return {
        "difference": comparison["value"],
        "interval": interval,
        "verdict": comparison["verdict"],
    }


def _costs(arm: Json, runs: list[Json], score: str) -> Json:
    training = arm.get("pretraining", {}).get("training", {})
    seconds = [run["training"]["seconds"] for run in runs if "training" in run]
    best = max(runs, key=lambda run: run.get("validation", {}).get(score, 0))
    return {
        "pretraining_minutes": training["seconds"] / 60 if training else None,
        "pretraining_tokens": training.get("tokens"),
        "fine_tuning_minutes": fmean(seconds) / 60 if seconds else None,
        "learning_rate": best.get("validation", {}).get("learning_rate"),
        "characters_per_second": runs[0].get("characters_per_second"),
        "model": best.get("model"),
    }


def _along(phases: list[Json]) -> Iterator[tuple[tuple[str, str], Json]]:
    for number, phase in enumerate(phases, 1):
        inside = phase.get("test_along", [])
        points = [phase.get("test_at_start"), *inside, phase["test"] | {"step": phase["steps"]}]
        for index, point in enumerate(points):
            if point:
                scores = {f"test_{key}": point.get(key) for key in _ACCURACIES}
                done = f"{index / (len(inside) + 1):.0%}"
                yield (str(number), done), {"step": point.get("step", 0), **scores}


def _tokens(data: Json) -> Iterator[tuple[str, Json]]:
    parts = {
        split: counts | {"unknown": round(counts["unknown_rate"] * counts["tokens"])}
        for split, counts in ((split, data[split]) for split in ("train", "test"))
    }
    parts["all"] = {key: count + parts["test"][key] for key, count in parts["train"].items()}
    for split, counts in parts.items():
        row = {key: counts[key] for key in ("documents", "sentences")}
        row |= {
            "tokens_per_sentence": counts["tokens"] / counts["sentences"],
            "unknown": counts["unknown"],
        }
        row |= {"unknown_percent": 100 * counts["unknown"] / counts["tokens"]}
        row |= {
            key: counts[key] for key in ("sentences_over_128_tokens", "sentences_over_512_tokens")
        }
        yield split, row


def _table(
    report: Json, name: str, caption: str, labels: list[str], rows: _TableRows
) -> Iterator[Table]:
    """Yield one table, or none if it is empty. Figures published under `name` go beside ours."""
    published = report["published"].get(name, {})
    published_rows = {key: published.get("/".join(key), {}) for key in rows}
    names = dict.fromkeys(column for row in rows.values() for column in row)
    columns = [
        c
        for c in names
        if any(r.get(c) is not None or c in published_rows[k] for k, r in rows.items())
    ]

    def cell(key: tuple[str, ...], column: str) -> str:
        value, published_value = rows[key].get(column), published_rows[key].get(column)
        spec = _FORMATS.get(column, {int: ",", float: ".4f"}.get(type(value), ""))
        text = "" if value is None else format(value, spec)
        return text if published_value is None else f"{text} ({published_value:,})"

    arms = (arm for task in report["tasks"].values() for arm in task["arms"].values())
    titles = _COLUMNS | {score: score_title(score) for arm in arms for score in arm["mean"]}
    if rows and columns:
        if any(published_rows.values()):
            caption += " The published figures are in parentheses."
        yield Table(
            caption,
            labels + [titles.get(column, column.capitalize()) for column in columns],
            [[*key, *(cell(key, column) for column in columns)] for key in rows],
            [True] * len(labels) + [column in ("verdict", "model") for column in columns],
        )
