"""The ways to train the network: starting weights, learning rate, distortions and length."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    weight_spread: Callable[[int], float]  # σ of a layer's first weights, from its fan-in
    truncate_at: float  # no first weight lies beyond this many σ
    bias: float
    learning_rate: Callable[[float], float]  # from the share of the training done, in (0, 1)
    max_shift: float  # pixels
    max_rotation: float  # degrees
    steps: Callable[[int], int]  # from the number of training images


def _warm_up_then_cosine(done: float) -> float:
    """Climb to 3e-3 over the first tenth of the training, then fall to 0 along half a cosine."""
    peak, warm_up = 3e-3, 0.1
    if done < warm_up:
        return peak * done / warm_up
    return peak * (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2


RECIPES = {
    "default": Recipe(
        weight_spread=lambda fan_in: math.sqrt(2 / fan_in),  # He: a ReLU halves the signal's power
        truncate_at=math.inf,
        bias=0.0,
        learning_rate=_warm_up_then_cosine,
        max_shift=1.5,
        max_rotation=12.0,
        # More images need more steps, but fewer passes over each image.
        steps=lambda n: round(300 * math.sqrt(max(1, n / 800))),
    ),
    "classic": Recipe(
        weight_spread=lambda fan_in: 0.1,
        truncate_at=2.0,
        bias=0.1,
        learning_rate=lambda done: 1e-4,
        max_shift=0.0,
        max_rotation=0.0,
        steps=lambda n: 3000,
    ),
}
