"""Draws the README's picture."""

from pathlib import Path

import matplotlib.pyplot as plt

import markovcore as mc

weather = mc.Chain([[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]], ["sun", "cloud", "rain"])
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
mc.plot.graph(weather, ax=left)
mc.plot.simplex(
    [weather.evolve(start, 8) for start in weather.states], labels=weather.states, ax=middle
)
mc.plot.convergence(weather, ax=right)
figure.savefig(Path(__file__).with_name("weather.png"), dpi=80)
