"""Keeping a timed run on time.

Steps are planned from a short timing, and a machine's speed drifts. When the finish would move,
the rest of the phase's schedule is stretched over a new number of steps. The changes are kept in
the recipe, so that running it again takes exactly the same steps without a clock.
"""

from collections import deque

from jbert_recipes.config.pretraining import ResolvedPhase

_CHECKS = 50  # in a phase
_TOLERANCE = 0.01  # as a fraction of the whole budget


def phase_progress(phase: ResolvedPhase, step: float) -> float:
    """Return the fraction of `phase`'s schedule that lies before `step`."""
    start, done = 0, 0.0
    for changed_at, planned in phase.pace:
        if step <= changed_at or changed_at == phase.steps:  # the latter if it was stopped there
            break
        start, done = changed_at, done + (1 - done) * (changed_at - start) / (planned - start)
    else:
        planned = phase.steps
    return done + (1 - done) * (step - start) / (planned - start)


def with_steps(phase: ResolvedPhase, steps: int, after: int) -> ResolvedPhase:
    """Return `phase` with a new total of `steps`, but the same schedule up to step `after`."""
    return phase.replace(steps=steps, pace=[*phase.pace, (after, phase.steps)])


class Pacer:
    """Changes a phase's number of steps so that it ends on time.

    Args:
        deadline: When the phase should end. All times are seconds of training since the run began.
        budget: The time for the whole run.
    """

    def __init__(self, deadline: float, budget: float) -> None:
        self._deadline, self._budget = deadline, budget
        self._recent: deque[tuple[int, float]] = deque(maxlen=6)  # steps, and when they ended

    def is_due(self, phase: ResolvedPhase, step: int) -> bool:
        """Return whether to look at the clock after this `step` of `phase`."""
        return step < phase.steps and (
            len(self._recent) < 2 or step >= self._recent[-1][0] + phase.steps // _CHECKS
        )

    def replan(self, phase: ResolvedPhase, step: int, now: float) -> ResolvedPhase:
        """Return the phase with the steps that fit the time left, or as it is if it is on time.

        Args:
            phase: The phase as it has been planned so far.
            step: The steps that it has taken.
            now: The time at which the last of them ended.
        """
        self._recent.append((step, now))
        then_step, then = self._recent[0]
        if step == then_step:  # the first step includes warming up, so it only starts the clock
            return phase
        step_seconds = max(now - then, 1e-9) / (step - then_step)
        # The rest of the schedule always gets a step, so that it ends where it should.
        steps = step + max(1, round((self._deadline - now) / step_seconds))
        if abs(steps - phase.steps) * step_seconds <= _TOLERANCE * self._budget:
            return phase
        return with_steps(phase, steps, step)
