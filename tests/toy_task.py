"""A new kind of task in one file: any number of tags for each document."""

from typing import Literal

import numpy as np
import pyarrow.compute as pc
import torch

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.modeling.task_heads import SequenceClassifier
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.scores import Scores


class TagsRecipe(FineTuningRecipe):
    task: Literal["tags"] = "tags"
    threshold: float = 0.0


class TagScores(Scores):
    COLUMN = "labels"

    @staticmethod
    def mentions(row):
        return {(0, 0, label) for label in row["labels"]}


class TagNetwork(SequenceClassifier):
    def loss(self, logits, labels):
        loss = torch.binary_cross_entropy_with_logits(logits, labels.float()).sum()
        return torch.stack([loss, ((logits > 0) == labels).sum(), (labels >= 0).sum()])


class Tags(Task):
    Recipe, Scores, SCORE = TagsRecipe, TagScores, "f1"
    HEAD, PROBLEM_TYPE = "SequenceClassification", "multi_label_classification"
    OUTPUTS, PIPELINE, BASELINE = "tags", "text-classification", "every tag"

    # Documents are read in windows, as they are for classification.
    examples, predict = Classification.examples, Classification.predict
    _windows = Classification._windows

    @classmethod
    def select_examples(cls, documents):
        return pc.is_valid(documents["labels"]).to_numpy()

    @classmethod
    def read_classes(cls, documents):
        return sorted(pc.unique(pc.list_flatten(documents["labels"])).to_pylist())

    @classmethod
    def network(cls, hf_model):
        return TagNetwork(hf_model)

    def label_ids(self, gold):
        return np.array([[name in row["labels"] for name in self.classes] for row in gold], int)

    def decode(self, logits):
        names = np.array(self.classes)
        return [{"labels": names[row > self.recipe.threshold].tolist()} for row in logits]

    @classmethod
    def baseline(cls, train, test):
        return [{"labels": sorted({tag for row in train for tag in row["labels"]})}] * len(test)
