"""Learning-rate schedules, as functions of the fraction of the run that is done."""


def warm_up_and_decay(progress: float, warmup: float, decay: float = 1.0) -> float:
    """The share of the peak learning rate: linearly up, level, and linearly down to zero."""
    return max(0.0, min(progress / warmup, 1.0, (1 - progress) / min(decay, 1 - warmup)))


def warm_up_and_root(progress: float, warmup: float) -> float:
    """NVIDIA's: linearly up, and then the square root of the share of steps that is left."""
    return progress / warmup if progress < warmup else float(max(0.0, 1 - progress) ** 0.5)
