"""How the time and memory of a trigram model grow with its corpus."""

import tracemalloc
from functools import partial

from harness import duration, race
from learning import corpus

import markovcore as mc

if __name__ == "__main__":
    print("| trigram model | time to fit | peak memory | kept |\n| --- | --- | --- | --- |")
    for words in 10**6, 10**7:
        fit = partial(mc.sequence.NGram.fit, corpus(words))
        seconds = race({"fit": fit}, 5)[0]["fit"]
        tracemalloc.start()
        model = fit()
        kept, peak = (f"{size / 1e6:.0f} MB" for size in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        print(f"| {words:,} words | {duration(seconds)} | {peak} | {kept} |")
