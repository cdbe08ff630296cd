"""The topic objective, against plain transformers and corpora whose topics are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import yaml
from scipy import sparse
from test_gpu_path import stage_of
from test_instances import instances_of
from test_model import RAGGED, gradients, small, to_tensors
from transformers import BertForMaskedLM, BertForPreTraining

from jbert_recipes import pretrain
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.losses import COUNT, LOSS
from jbert_recipes.modeling.masked_lm import OBJECTIVES, TOPIC, GenericMaskedLM, UnpaddedMaskedLM
from jbert_recipes.pretraining.auto_config import topic_weight_for
from jbert_recipes.pretraining.data.topics import find_topics
from jbert_recipes.pretraining.run import pretraining_recipe
from jbert_recipes.text.topics import TopicModel
from jbert_recipes.training.compiling import Shapes


def test_sections_on_one_topic_are_alike_even_inside_one_document():
    stream = instances_of([[50]] * 30 + [[4096]]).stream
    topic = np.concatenate([np.arange(30).repeat(50) % 3, np.arange(2).repeat(2048)])
    stream.tokens[:] = 5 + 20 * topic + np.random.default_rng(0).integers(0, 20, len(topic))
    topics, places = find_topics(stream, 70, 8, "three topics"), np.arange(0, len(topic), 49)
    vectors, is_same = topics.at(places), topic[places, None] == topic[places]
    assert (vectors @ vectors.T)[is_same].mean() > 0.5 > 0 > (vectors @ vectors.T)[~is_same].mean()
    assert (vectors @ vectors.T)[~is_same].max() < 0.5


@pytest.mark.parametrize("counts", [np.eye(4), np.ones((1, 3)), np.ones((5, 1)), np.zeros((3, 2))])
def test_a_corpus_with_no_topics_gives_finite_vectors(counts):
    model = TopicModel(sparse.csr_array(counts), 6)
    vectors = model.documents(sparse.csr_array(counts))
    assert vectors.shape == (len(counts), 6) and np.isfinite([*vectors, *model.terms]).all()


@pytest.mark.parametrize(
    ("kind", "wrapper"),
    [
        (BertForPreTraining, UnpaddedMaskedLM),
        (BertForMaskedLM, UnpaddedMaskedLM),
        (BertForMaskedLM, GenericMaskedLM),
    ],
)
def test_loss_and_gradients_equal_those_from_plain_transformers(kind, wrapper):
    hf_model, plain = small(kind, RAGGED), RAGGED.batch(np.arange(10))
    topic = np.random.default_rng(0).normal(size=(10, 28)).astype(np.float32)
    plain["token_type_ids"][:] = 0
    batch = plain | {"topic": topic, "topic_label": np.zeros(10, np.int64)}
    plan = stage_of(1)
    shapes = Shapes(replace(plan, objectives=[*OBJECTIVES, TOPIC]), 12)  # with two rows of padding
    sums = wrapper(hf_model)(**to_inputs(shapes.pad(batch), "cpu", shapes.sizes))
    ours = sums[2, LOSS] / sums[2, COUNT]

    output = hf_model.bert(**to_tensors({k: plain[k] for k in ("input_ids", "attention_mask")}))
    has_pooler = kind is BertForPreTraining
    summary = output.pooler_output if has_pooler else output.last_hidden_state[:, 0]
    theirs = F.cosine_embedding_loss(summary[:, :28], torch.from_numpy(topic), torch.ones(10))
    torch.testing.assert_close(ours, theirs)
    unused = 0 * sum(weight.sum() for weight in hf_model.parameters())
    expected = gradients(hf_model, theirs + unused)
    unused = 0 * sum(weight.sum() for weight in hf_model.parameters())
    torch.testing.assert_close(gradients(hf_model, ours + unused), expected, atol=1e-5, rtol=1e-4)


def test_the_papers_recipes_and_small_corpora_have_no_topic_objective():
    def weight(name, documents=1000, **keys):
        stream = instances_of([[9]] * documents).stream
        return topic_weight_for(pretraining_recipe(name, keys, {}), stream)

    assert weight("fast") > 0 and weight("further", init="a/b") > 0
    planned = {"phases.0.steps": 9, "phases.1.steps": 1}  # as a stored recipe without the key is
    others = [weight(name, steps=9) for name in ("plain", "jlbert-sc", "jlbert-fp", "wikitext-ja")]
    assert [*others, weight("fast", 999), weight("fast", **planned)] == [0] * 6


def test_a_run_learns_the_topics_and_records_that(tmp_path):
    short = {"phases.0.length": 32, "phases.0.batch_size": 16, "phases.1.length": 32}
    pretrain("demo", corpus="sample", out=tmp_path, settings={"topic_weight": 4} | short)
    losses = np.genfromtxt(tmp_path / "curves.csv", delimiter=",", names=True)["topic_loss"]
    assert losses[-10:].mean() < 0.96  # by chance it is 1
    assert yaml.safe_load((tmp_path / "recipe.yaml").read_text())["topic_weight"] == 4
    assert "topic" in (tmp_path / "README.md").read_text()
