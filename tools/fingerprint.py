"""Print one digest of fits that reach every path of the engine. Every platform and kernel must print the same."""

import hashlib
import sys

import numpy as np

from ckmeans import KMeans
from ckmeans._engine.runtime import dispatch

SHAPES = (5, 3, 2), (150, 4, 3), (3000, 2, 40), (2000, 7, 9), (2000, 21, 70), (1200, 130, 130)  # rows, columns, k


def digest() -> str:
    generator, hasher = np.random.RandomState(0), hashlib.sha256()
    for n, d, k in SHAPES:
        for dtype in (np.float32, np.float64):  # uniform draws need no libm, whose last bits differ between platforms
            X = (generator.rand(n, d) + generator.rand(k, d)[np.arange(n) % k]).astype(dtype)
            model = KMeans(k, n_threads=2).fit(X, sample_weight=generator.rand(n) if d % 2 else None)
            for values in (model.labels_, model.cluster_centers_, model.sse_history_):
                hasher.update(values.tobytes())
    return hasher.hexdigest()[:16]


digests = {}
for isa in dispatch.available():
    dispatch.use(isa)
    digests[isa] = digest()
if len(set(digests.values())) > 1:
    sys.exit(f"the kernels disagree: {digests}")
sys.stdout.write(digests["plain"])
