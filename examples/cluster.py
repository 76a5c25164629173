"""Share one simulation and one fit among Dask workers, with exactly the results of one process.

It needs dask[distributed]. For a real cluster, give `Client` the address of its scheduler.
"""

import numpy as np
from distributed import Client

import markovcore as mc


def simulate(walkers, chain):
    return chain.simulate("sun", 500, walkers=walkers, rng=7)


if __name__ == "__main__":
    weather = mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"])
    shards = [range(first, first + 250) for first in range(0, 1000, 250)]
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None) as client:
        parts = client.map(simulate, shards, chain=weather)
        counts = client.submit(sum, client.map(mc.estimate.count, parts))
        paths, fitted = np.concatenate(client.gather(parts)), mc.fit(counts.result())

    alone = simulate(1000, weather)
    print(fitted)
    print("same paths:", np.array_equal(paths, alone))
    print("same fit:", np.array_equal(fitted.to_numpy(), mc.fit(alone).to_numpy()))
