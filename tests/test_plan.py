import pytest
from test_instances import instances_of

from jbert_recipes.config.pretraining import PretrainRecipe, ResolvedPhase
from jbert_recipes.pretraining.auto_config import resolve_recipe
from jbert_recipes.pretraining.time_budget import Pacer, phase_progress
from jbert_recipes.training.hardware import start_hardware


def resolved(documents, **values):
    recipe, instances = PretrainRecipe(**values), instances_of(documents)
    return resolve_recipe(recipe, None, instances.stream, instances.special, start_hardware(recipe))


LONG, SHORT = [[25] * 100] * 200, [[10]] * 50_000


@pytest.mark.parametrize("steps", [1, 2, 15, 1001])
def test_steps_are_the_total_over_both_phases(steps):
    recipe, _ = resolved(LONG, steps=steps)
    assert sum(phase.steps for phase in recipe.phases) == steps


@pytest.mark.parametrize("documents", [LONG, SHORT], ids=["long", "short"])
def test_epochs_count_real_tokens_however_short_the_documents(documents):
    assert resolved(documents, epochs=2)[1] == pytest.approx(2, rel=0.02)


def test_many_epochs_turn_the_guards_on_but_given_keys_stand():
    few, many = resolved(LONG, epochs=1)[0], resolved(LONG, epochs=30)[0]
    assert (few.model.dropout, few.keep_best) == (0, False)
    assert many.model.dropout > 0
    assert many.keep_best
    assert many.phases[0].batch_size > few.phases[0].batch_size
    assert resolved(LONG, epochs=30, model={"dropout": 0})[0].model.dropout == 0


@pytest.mark.parametrize(
    "seconds_at",
    [lambda now: 1.0, lambda now: 0.3, lambda now: 2.5, lambda now: 1.0 if now < 300 else 3.0],
    ids=["as planned", "faster", "slower", "slowing"],
)
def test_a_phase_ends_on_time_and_its_schedule_can_be_replayed(seconds_at):
    """Against a simulated clock."""
    phase = ResolvedPhase(length=128, share=1, batch_size=8, steps=600)
    pacer, now, step, progress = Pacer(600, 600), 0.0, 0, []
    while step < phase.steps:
        progress.append(phase_progress(phase, step + 0.5))
        step, now = step + 1, now + seconds_at(now)
        if pacer.is_due(phase, step):
            phase = pacer.replan(phase, step, now)
    assert now == pytest.approx(600, rel=0.02)
    assert progress == sorted(progress)
    assert progress[-1] > 0.98
    assert [phase_progress(phase, n + 0.5) for n in range(phase.steps)] == progress
