"""Whether two arms differ, counting the luck of both the seeds and the test documents.

The variance of the difference of their means has a part for the documents, from resampling the same
groups for both arms, and a part for each arm's seeds. A few seeds give a poor idea of their spread,
so the interval is Student's, with Welch and Satterthwaite's degrees of freedom. Resampling the
seeds instead would claim far too many differences.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from jbert_recipes.tasks.scores import Scores

Floats = NDArray[np.float64]

LEVEL = 0.05
# Fewer groups than this say too little about others of their kind.
LEAST_GROUPS = 5


@dataclass(frozen=True)
class Sample:
    """An arm's scores on a task."""

    scores: Floats  # for each seed
    resampled: Floats  # (seed, resampling)
    groups: int
    has_seeds: bool = True  # False for answers that are what they are

    @classmethod
    def of(cls, runs: Sequence[Scores], name: str, has_seeds: bool = True) -> Self:
        scores = np.array([own.overall()[name] for own in runs])
        resampled = np.array([own.resampled()[name] for own in runs])
        return cls(scores, resampled, runs[0].groups, has_seeds)


@dataclass(frozen=True)
class Difference:
    value: float
    interval: tuple[float, float] | None = None  # None if there is too little to go on
    p: float | None = None


def difference(arm: Sample, other: Sample) -> Difference:
    value, groups = float(arm.scores.mean() - other.scores.mean()), arm.groups
    seeded = [own for own in (arm, other) if own.has_seeds]
    if groups < LEAST_GROUPS or any(len(own.scores) < 2 for own in seeded):
        return Difference(value)
    paired = arm.resampled.mean(0) - other.resampled.mean(0)
    variance = paired.var(ddof=1) * groups / (groups - 1)
    doubt = variance**2 / (groups - 1)
    for own in seeded:
        seeds = len(own.scores)
        spread = own.scores.var(ddof=1) / seeds
        variance += spread
        doubt += spread**2 / (seeds - 1)
    if variance < 1e-20:
        return Difference(value, (value, value), float(abs(value) < 1e-9))
    error, student = float(np.sqrt(variance)), stats.t(variance**2 / doubt)
    margin = error * float(student.isf(LEVEL / 2))
    p = float(2 * student.sf(abs(value) / error))
    return Difference(value, (value - margin, value + margin), p)


def detected(differences: Sequence[Difference]) -> list[bool]:
    """Holm's rule, which keeps the chance of any false claim among them all to `LEVEL`."""
    tested = sorted((own.p, n) for n, own in enumerate(differences) if own.p is not None)
    found = [False] * len(differences)
    for rank, (p, number) in enumerate(tested):
        if p > LEVEL / (len(tested) - rank):
            break
        found[number] = True
    return found
