"""Where does an untrained model's first output lie, in a simplex of 50,000 tokens?"""

import numpy as np

import markovcore as mc

simplex = mc.Simplex(50_000)
noise = np.random.default_rng(1).standard_normal(simplex.n)
points = {f"logits of deviation {s}": mc.logits.softmax(s * noise) for s in (0, 0.02, 1, 5, 20)}
points["a uniform point"] = simplex.sample(rng=1)
for name, point in points.items():
    found = simplex.locate(point)
    print(f"{name:26}{found.region:8}loss {found.loss:6.2f}   largest entry {found.largest:.2g}")

share = simplex.log_volume_fraction(0.5 / simplex.n) / np.log(10)
print(f"The center is a share 10^{share:.0f} of the simplex.")
