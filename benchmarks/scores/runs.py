"""Running a row's systems. Each finished run is kept under a hash of its code, data and options."""

import json
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from joblib import cpu_count

from benchmarks.inputs import Bench
from benchmarks.scores import peers, plain, plain_trainer
from benchmarks.scores.rows import BASELINE, BEFORE, FLAT, LSA, OURS, PLAIN, Labelled, Row
from benchmarks.timing import CHECKOUT, Timed
from jbert_recipes.config.loading import command_of, load_recipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.finetuning.run import PREDICTIONS
from jbert_recipes.runs.output_dir import hash_of
from jbert_recipes.storage.disk import file_digest, make_private, replacing
from jbert_recipes.tasks.dataset import SPLITS, read_labelled
from jbert_recipes.tasks.registry import TASKS
from jbert_recipes.tasks.scores import Example, Scores

SEEDS, SHORT_SECONDS = 3, 600  # only a short run is repeated with more seeds
_LIBRARIES = ("torch", "transformers", "scikit-learn", "python-crfsuite", "fugashi")


@dataclass(frozen=True)
class Result:
    """One seed of one system."""

    scores: Scores
    seconds: float
    cores: int
    pretraining_seconds: float = 0


@dataclass(frozen=True)
class _Run:
    folder: Path
    seconds: float
    cores: int


class Runner:
    """Runs each command through `bench`, in a process of its own and on a cold cache."""

    def __init__(self, bench: Bench, work: Path) -> None:
        self._bench, self._work = bench, work.absolute()
        make_private(self._work)  # it holds the data's text
        self._splits: dict[Labelled, list[dict[str, list[Example]]]] = {}
        self.code = _code_digest()

    def results(self, row: Row, system: str, seeds: int = SEEDS) -> list[Result]:
        """Return results for up to `seeds` seeds of a `system` in `row`, and run the new ones."""
        if system in (BASELINE, LSA):
            return [self._result(row, system, 0, 0)]
        results = [first := self._result(row, system, 0, 0)]
        is_short = first.seconds + first.pretraining_seconds < SHORT_SECONDS
        for seed in range(1, seeds if first.seconds < SHORT_SECONDS else 1):
            results.append(self._result(row, system, seed, seed if is_short else 0))
        return results

    def _result(self, row: Row, system: str, seed: int, pretraining_seed: int) -> Result:
        folds, task, pretraining_seconds = self._folds(row.labelled), row.labelled.task, 0.0
        test = [example for splits in folds for example in splits["test"]]
        if system == FLAT:
            row = replace(row, fine_tuning=row.fine_tuning | {"settings": {"flat": True}})
        if system in (OURS, BEFORE, FLAT):
            if system == OURS and row.corpora:
                pretrained = self._pretrain(row, pretraining_seed)
                model, pretraining_seconds = str(pretrained.folder / "out"), pretrained.seconds
            else:
                model = self._model(row)
            run = self._fine_tune(row, model, seed)
            with (run.folder / "out" / PREDICTIONS).open(encoding="utf-8") as file:
                predictions = list(map(json.loads, file))
            if [r["text"] for r in predictions] != [r["text"] for r in test]:
                raise JbertError(f"{run.folder} was tested on other text than its peers")
        else:
            runs = [self._peer(row, splits, system, seed) for splits in folds]
            run = replace(runs[0], seconds=sum(each.seconds for each in runs))
            predictions = [p for r in runs for p in json.loads((r.folder / "out").read_bytes())]
        scores = TASKS[task].Scores.of(test, predictions)
        return Result(scores, run.seconds, run.cores, pretraining_seconds)

    def _pretrain(self, row: Row, seed: int) -> _Run:
        every_split = (s for each in (row.labelled, *row.also_excluded) for s in self._folds(each))
        texts = {r["text"] for splits in every_split for r in splits["validation"] + splits["test"]}
        options = row.pretraining | {"corpus": list(map(self._place, row.corpora)), "seed": seed}
        options["exclude"] = self._write_rows([{"text": text} for text in sorted(texts)])
        if row.model:
            options["init"] = self._model(row)
        return self._command("pretrain", options, row.corpora)

    def _fine_tune(self, row: Row, model: str, seed: int) -> _Run:
        labelled, data = row.labelled, self._place(row.labelled.data)
        if labelled.training_documents:
            [splits] = self._folds(labelled)
            data = self._write_rows([r | {"split": name} for name in splits for r in splits[name]])
        options = row.fine_tuning | {"model": model, "data": data, "seed": seed}
        if row.rest_as_corpus:
            [whole] = self._folds(replace(labelled, training_documents=None))
            options["corpus"] = self._write_rows([{"text": r["text"]} for r in whole["train"]])
        if labelled.recipe:
            options["recipe"] = labelled.recipe
        if labelled.folds:
            options["folds"] = labelled.folds
        return self._command(command_of(labelled.task), options, (labelled.data,))

    def _command(self, name: str, options: dict[str, Any], files: tuple[str, ...]) -> _Run:
        inputs = (self.code, options, self._hashes(files))
        return self._once(name, inputs, lambda out: self._bench.ours(name, **options, out=out))

    def _peer(self, row: Row, splits: dict[str, list[Example]], system: str, seed: int) -> _Run:
        data = self._write(json.dumps(splits), ".json")
        options: dict[str, Any] = {"task": row.labelled.task, "data": data}
        function: Callable[..., None] = peers.baseline
        made_from: object = (self.code, file_digest(Path(peers.__file__)).hex())
        if system == LSA:
            function, made_from = peers.lsa, (made_from, self._hashes(row.corpora))
            options = {"corpora": list(map(self._place, row.corpora)), "data": data}
        elif system == PLAIN:  # which takes long, and does not change when our code does
            script = plain_trainer if row.labelled.task == "classify-pairs" else plain
            function, made_from = script.fine_tune, file_digest(Path(str(script.__file__))).hex()
            options |= {"model": self._model(row), "seed": seed, "precision": self._bench.precision}
            options["epochs"] = row.fine_tuning.get("epochs")
        inputs = (made_from, options)
        return self._once(
            system, inputs, lambda out: self._bench.call(function, **options, out=out)
        )

    def _once(self, name: str, inputs: object, run: Callable[[str], Timed]) -> _Run:
        """A run that was stopped starts again, or its time would be too short."""
        folder = self._work / f"{name}-{hash_of([inputs, list(map(version, _LIBRARIES))])[:16]}"
        if not (record := folder / "timing.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            seconds = run(str(folder / "out")).seconds
            if _code_digest() != self.code:
                raise JbertError("the code changed during a run, so that run is not kept")
            with replacing(record) as file:
                json.dump({"seconds": seconds, "cores": cpu_count()}, file)
        return _Run(folder, **json.loads(record.read_bytes()))

    def _folds(self, labelled: Labelled) -> list[dict[str, list[Example]]]:
        """Split the data as the task's command does: once, or once for each fold."""
        if labelled not in self._splits:
            task = TASKS[labelled.task]
            source = find_source(self._place(labelled.data), labelled=True)
            recipe = load_recipe(task.Recipe, labelled.recipe, {"folds": labelled.folds})
            dataset = read_labelled(task, recipe, source, ReadOptions(), None)
            columns = (*task.TEXTS, "group", task.Scores.COLUMN)
            self._splits[labelled] = [
                {
                    name: [{c: row[c] for c in columns} for row in dataset.rows(fold == n)]
                    for name, n in SPLITS.items()
                }
                for fold in dataset.folds
            ]
            if count := labelled.training_documents:
                [splits] = self._splits[labelled]
                splits["train"] = random.Random(0).sample(splits["train"], count)
        return self._splits[labelled]

    def _place(self, name: str) -> str:
        script, colon, file = name.rpartition(":")
        return f"{script}{colon}{self._bench.file(file)}"

    def _hashes(self, names: tuple[str, ...]) -> list[str]:
        return [find_source(self._place(name)).sha256 for name in names]

    def _model(self, row: Row) -> str:
        assert row.model
        return row.model if Path(row.model).is_absolute() else self._bench.hub(row.model)

    def _write_rows(self, rows: list[Example]) -> str:
        return self._write("".join(json.dumps(row) + "\n" for row in rows), ".jsonl")

    def _write(self, text: str, suffix: str) -> str:
        """Write a file that is named after its content, and return its path."""
        with replacing(path := self._work / "data" / f"{hash_of([text])[:16]}{suffix}") as file:
            file.write(text)
        return str(path)


def _code_digest() -> str:
    folders = (CHECKOUT / name for name in ("jbert_recipes", "recipes", "dataset_scripts"))
    paths = sorted(
        p for folder in folders for p in folder.rglob("*") if p.suffix in (".py", ".yaml")
    )
    return hash_of([file_digest(path).hex() for path in paths])[:8]
