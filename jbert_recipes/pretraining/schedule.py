"""The learning rate at each step of each phase."""

from jbert_recipes.config.pretraining import PretrainRecipe, ResolvedPretrainRecipe
from jbert_recipes.pretraining.time_budget import phase_progress
from jbert_recipes.training.optim.schedules import warm_up_and_decay, warm_up_and_root


def run_progress(recipe: ResolvedPretrainRecipe, number: int, step: float) -> float:
    """Return the fraction of `recipe`'s whole run that lies before `step` of phase `number`."""
    before = 0.0
    for phase in recipe.phases[:number]:
        before += phase.share
    return before + recipe.phases[number].share * phase_progress(recipe.phases[number], step)


def peak_learning_rate(recipe: PretrainRecipe, number: int) -> float:
    """Return the highest learning rate in phase `number` of `recipe`, counted from 0."""
    return recipe.phases[number].learning_rate or float(recipe.optimizer.learning_rate)


def learning_rate_factor(recipe: ResolvedPretrainRecipe, number: int, steps_taken: int) -> float:
    """Return the next step's learning rate, as a multiple of the first phase's peak.

    Args:
        recipe: The run's recipe.
        number: The phase, counted from 0.
        steps_taken: The steps that this phase has taken so far.
    """
    optimizer, phase = recipe.optimizer, recipe.phases[number]
    if optimizer.schedule == "square_root":
        # NVIDIA counts steps from 1, so that a phase's last step has a learning rate of zero.
        progress = phase_progress(phase, steps_taken + 1)
        factor = warm_up_and_root(progress, phase.warmup or optimizer.warmup)
    else:
        progress = run_progress(recipe, number, steps_taken + 0.5)
        factor = warm_up_and_decay(progress, optimizer.warmup, optimizer.decay)
    return factor * (peak_learning_rate(recipe, number) / peak_learning_rate(recipe, 0))
