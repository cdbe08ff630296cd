"""Keeping a timed run on time.

Steps are planned from a short timing, and a machine's speed drifts. When the finish would move,
the rest of the phase's schedule is stretched over a new number of steps. The changes are kept in
the recipe, so that running it again takes exactly the same steps without a clock.
"""

from collections import deque

from jbert_recipes.config.pretraining import Phase

_CHECKS = 50
_TOLERANCE = 0.01  # of the whole budget


def share_done(phase: Phase, step: float) -> float:
    """How much of the phase's schedule lies before this step."""
    start, share = 0, 0.0
    for changed_at, planned in phase.pace:
        if step <= changed_at:
            break
        start, share = changed_at, share + (1 - share) * (changed_at - start) / (planned - start)
    else:
        planned = int(phase.steps)
    return share + (1 - share) * (step - start) / (planned - start)


class Pacer:
    """Ends `phase` at `deadline`. All times are seconds of training since the run began."""

    def __init__(self, phase: Phase, deadline: float, budget: float) -> None:
        self._phase, self._deadline, self._budget = phase, deadline, budget
        self._recent: deque[tuple[int, float]] = deque(maxlen=6)

    def is_due(self, step: int) -> bool:
        steps = int(self._phase.steps)
        return step < steps and (
            len(self._recent) < 2 or step >= self._recent[-1][0] + steps // _CHECKS
        )

    def check(self, step: int, now: float) -> None:
        self._recent.append((step, now))
        then_step, then = self._recent[0]
        if step == then_step:  # the first step includes warming up, so it only starts the clock
            return
        each = max(now - then, 1e-9) / (step - then_step)
        # The rest of the schedule always gets a step, so that it ends where it should.
        steps = step + max(1, round((self._deadline - now) / each))
        planned = int(self._phase.steps)
        if abs(steps - planned) * each > _TOLERANCE * self._budget:
            self._phase.pace.append((step, planned))
            self._phase.steps = steps
