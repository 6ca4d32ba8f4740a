"""How much of each experiment is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    trials: int = 5  # random draws of the labels shown
    curve_trials: int = 10  # the same, in the latent group paper's figure 2
    networks: int = 3  # generated networks at each setting
    nodes: int = 500  # in each generated network
    shares: tuple[float, ...] = (0.1, 0.2, 0.4, 0.6, 0.8)
    years: int = 7  # at most this many splits by year
    chains: int = 8  # in the long run of the dependency network
    sweeps: int = 2_500  # in each of those chains
    ours: tuple[str, ...] = ("shrinkage", "auto")


FULL = Effort()
QUICK = Effort(
    trials=1,
    curve_trials=1,
    networks=1,
    nodes=120,
    shares=(0.1, 0.4),
    years=2,
    chains=2,
    sweeps=120,
    ours=("shrinkage",),
)
