"""Learning-rate schedules, as functions of the fraction of the run that is done."""


def warm_up_and_decay(progress: float, warmup: float, decay: float = 1.0) -> float:
    """Return the fraction of the peak learning rate: linearly up, level, and linearly down to 0.

    Args:
        progress: The fraction of the run that is done.
        warmup: The fraction of the run in which it rises.
        decay: The fraction of the run in which it falls, or all that the warm-up leaves if
            less.
    """
    return max(0.0, min(progress / warmup, 1.0, (1 - progress) / min(decay, 1 - warmup)))


def warm_up_and_root(progress: float, warmup: float) -> float:
    """Return the fraction of the peak learning rate at this `progress`, by NVIDIA's schedule.

    It rises linearly until `warmup`, and is then the square root of the fraction that is left.
    """
    return progress / warmup if progress < warmup else float(max(0.0, 1 - progress) ** 0.5)
