"""How often a group of each firmness is found again, from another seed and 90% of the rows.

    firmness.py BATTERY ...

The batteries are those of groups.py. A group is found again if some group shares over 75% of their rows together.
"""

import sys
from collections import defaultdict

import numpy as np
from groups import load

from ckmeans import AutoKMeans
from ckmeans._find_k.firmness import firmness_word

REPEATS = 2
SAME_GROUP = 0.75  # the Jaccard index from which Hennig (2007) calls a cluster recovered


def main() -> None:
    for battery in sys.argv[1:]:
        found = defaultdict(list)
        for _, X, _ in load(battery):
            fit = AutoKMeans().fit(X)
            for seed in range(1, 1 + REPEATS * (fit.n_clusters_ > 1)):
                some = np.random.default_rng(seed).permutation(len(X))[: len(X) * 9 // 10]
                again = AutoKMeans(random_state=seed).fit(X[some]).predict(X)
                for label, firmness in enumerate(fit.firmness_):
                    group = fit.labels_ == label
                    match = again == np.bincount(again[group]).argmax()
                    found[firmness_word(firmness)].append((group & match).sum() / (group | match).sum() > SAME_GROUP)
        print(
            battery, *(f"{word} {np.mean(hits):.1%} of {len(hits)}" for word, hits in sorted(found.items())), sep="  "
        )


if __name__ == "__main__":
    main()
