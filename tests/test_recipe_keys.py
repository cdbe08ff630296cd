"""Recipes are frozen, their resolved forms have no `auto`, and the manual lists their keys."""

import runpy
from types import SimpleNamespace

import pytest
from conftest import CHECKOUT
from pydantic import ValidationError

from jbert_recipes.config.loading import load_recipe, validate
from jbert_recipes.config.pretraining import PretrainRecipe, ResolvedPretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.studies.recipe import StudyRecipe
from jbert_recipes.tasks.registry import TASKS

SCRIPT = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "docs/update_keys.py")))
KINDS = [PretrainRecipe, StudyRecipe, *(task.Recipe for task in TASKS.values())]


@pytest.mark.parametrize("page", SCRIPT.PAGES, ids=lambda page: page.name)
def test_the_tables_of_keys_are_up_to_date(page):
    text = page.read_text("utf-8")
    assert "<!-- keys: " in text
    assert text == SCRIPT.updated(page), "run `make docs`"


@pytest.mark.parametrize("kind", KINDS)
def test_every_key_has_a_description(kind):
    assert [key.name for key in SCRIPT.keys_of(kind) if not key.description] == []


def test_a_key_is_listed_with_its_type_and_default():
    rows = {key.name: (key.takes, key.default) for key in SCRIPT.keys_of(PretrainRecipe)}
    assert rows["phases.N.length"] == ("`auto`, integer ≥ 8", "`128`, `512`")
    assert rows["split.test"] == ("number > 0 and ≤ 0.5", "`0.1`")
    assert rows["model.attention_dropout"] == ("number ≥ 0 and < 1", "`0.0`")


def test_a_recipe_is_frozen():
    recipe = PretrainRecipe()
    with pytest.raises(ValidationError, match="frozen"):
        recipe.phases[0].steps = 5
    assert (recipe.replace(seed=3).seed, recipe.seed) == (3, 0)


def test_a_resolved_recipe_refuses_auto():
    values = {"precision": "fp32", "model.dropout": 0.1, "optimizer.weight_decay": 0.01}
    stored = load_recipe(PretrainRecipe, "jlbert-sc", values | {"keep_best": False}).model_dump()
    del stored["topic_weight"]
    # The first release did not record `candidates`, and had the full softmax.
    stored["phases"][0]["candidates"] = "auto"
    assert validate(ResolvedPretrainRecipe, stored).phases[0].candidates == "all"
    with pytest.raises(JbertError, match="keep_best cannot be 'auto'"):
        validate(ResolvedPretrainRecipe, stored | {"keep_best": "auto"})


def test_only_trainer_keys_that_change_the_weights_are_recorded():
    plain = load_recipe(PretrainRecipe, "demo", {})
    named = load_recipe(PretrainRecipe, "demo", {"trainer.run_name": "ward-7"})
    clipped = load_recipe(PretrainRecipe, "demo", {"trainer.max_grad_norm": 0.5})
    assert named.trainer == {"run_name": "ward-7"}
    assert (named.choices(), named.to_yaml()) == (plain.choices(), plain.to_yaml())
    assert clipped.choices() == plain.choices() | {"trainer": {"max_grad_norm": 0.5}}
