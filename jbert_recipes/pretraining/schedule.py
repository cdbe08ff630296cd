"""The learning rate at each step of each phase."""

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.pretraining.time_budget import share_done
from jbert_recipes.training.optim.schedules import warm_up_and_decay, warm_up_and_root


def run_share(recipe: PretrainRecipe, number: int, step: float) -> float:
    """How much of the whole run lies before this step of phase `number`, counted from 0."""
    before = 0.0
    for phase in recipe.phases[:number]:
        before += phase.share
    return before + recipe.phases[number].share * share_done(recipe.phases[number], step)


def peak_rate(recipe: PretrainRecipe, number: int) -> float:
    return recipe.phases[number].learning_rate or float(recipe.optimizer.learning_rate)


def rate_share(recipe: PretrainRecipe, number: int, steps_taken: int) -> float:
    """The next step's learning rate, as a share of the first phase's peak."""
    keys, phase = recipe.optimizer, recipe.phases[number]
    if keys.schedule == "square_root":
        # NVIDIA's counts steps from 1, so that a phase's last step has a rate of zero.
        share = warm_up_and_root(share_done(phase, steps_taken + 1), phase.warmup or keys.warmup)
    else:
        progress = run_share(recipe, number, steps_taken + 0.5)
        share = warm_up_and_decay(progress, keys.warmup, keys.decay)
    return share * (peak_rate(recipe, number) / peak_rate(recipe, 0))
