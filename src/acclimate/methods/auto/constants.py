"""The numbers that were chosen by their results. docs/methods/auto.md says what each is worth."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Constants:
    # The estimator's parameters of the same names set these.
    n_components: int = 128
    n_neighbors: int = 10
    shrinkage: float = 0.5
    balance: float = 0.92
    smoothing: float = 0.75
    max_iter: int = 5
    damping: float = 1000.0

    # The members' weights.
    sharpness: float = 17.0  # turns a cosine into a logit
    classifier_weight: float = 0.4
    nearest_weight: float = 12.0
    name_weight: float = 2.5
    smoothness_power: float = 9.0  # how fast a member's weight falls as it cuts through the graph

    # The class mix.
    mix_variance: float = 2.0  # of a class's share, relative to an even one
    even_bar: float = 0.22  # the evidence at which an even target is as likely as not

    # Labels.
    label_reach: float = 5.0  # the prior deviation of the logits that they add

    # Rejection.
    stray_bar: float = 1.05  # the remoteness at which a row is as like a stray as not
    unknown_bar: float = 0.54  # and the level of fit at which it is as like an unknown class as not

    def at(self, coherence: float) -> "Constants":
        """Where the evidence cuts through the graph, the target's groups are not its classes, so they count less."""
        return replace(self, smoothing=self.smoothing * coherence, sharpness=self.sharpness * coherence**0.5)

    @property
    def far_smoothing(self) -> float:
        """For evidence about a whole group of rows, which should travel further than a row's own."""
        return self.smoothing**0.5
