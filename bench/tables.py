"""Sampling from batches of logits."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from harness import Call, Job, Row

import markovcore as mc


def sample(rows: int, spread: float, cut: dict[str, Any], scale: float) -> Job:
    rows = max(int(rows * scale), 1)
    z = np.random.default_rng(0).normal(0, spread, (rows, 50_000)).astype(np.float32)
    u = np.random.default_rng(1).random(rows)

    def plain() -> Call:
        import torch

        parts = list(
            zip(
                torch.from_numpy(z).split(16),
                torch.tensor(u).float()[:, None].split(16),
                strict=True,
            )
        )
        return lambda: torch.cat([torch.searchsorted(x.softmax(1).cumsum(1), v) for x, v in parts])[
            :, 0
        ].numpy()

    def top_k() -> Call:
        import torch

        def call() -> Any:
            values, places = torch.from_numpy(z).topk(cut["top_k"])
            return places.gather(1, torch.multinomial(values.softmax(1), 1))[:, 0].numpy()

        return call

    def top_p() -> Call:
        def one(k: int) -> int:
            weights = np.exp(z[k] - z[k].max())
            falling = np.sort(weights)[::-1]
            running = np.cumsum(falling)
            weights *= weights >= falling[running.searchsorted(cut["top_p"] * running[-1])]
            running = np.cumsum(weights)
            return running.searchsorted(np.float32(u[k] * running[-1]))

        pool = ThreadPoolExecutor(2)
        return lambda: np.array(list(pool.map(one, range(rows))))

    def agree(ours: Any, theirs: Any) -> bool:
        if "top_k" in cut:
            ranks = [(z > z[range(rows), drawn][:, None]).sum(axis=1) for drawn in (ours, theirs)]
            return bool(np.max(ranks) < cut["top_k"])
        return bool(np.median(abs(ours - theirs)) <= 3)

    peer = top_k if "top_k" in cut else top_p if cut else plain
    return Job(lambda: mc.logits.sample(z, rng=1, **cut), peer, agree, rows)


CUTS = [
    ("", {}, "torch softmax, cumsum", 2.5),
    (", top-k 50", {"top_k": 50}, "torch topk, multinomial", 2),
    (", top-p 0.9", {"top_p": 0.9}, "NumPy sort, 2 threads", 4),
]
SHAPES = [
    ("256 x 50,000", 256, 2),
    ("256 flat", 256, 0.05),
    ("256 peaked", 256, 8),
    ("one row", 1, 2),
]

ROWS = [
    Row(
        f"logits: {shape}{name}",
        partial(sample, rows, spread, cut),
        "row",
        peer,
        target if rows > 1 else None,
        1 / 8 if rows > 1 else 1,
    )
    for name, cut, peer, target in CUTS
    for shape, rows, spread in SHAPES
]
