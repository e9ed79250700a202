"""Train on some random walks, compress others, and say what was lost."""

import numpy as np

from . import decode, encode, train

seen, unseen = np.random.default_rng(0).standard_normal((2, 20_000, 64), np.float32).cumsum(axis=2)
books, _ = train(seen, parts=8)
codes = encode(unseen, books)
lost = (decode(codes, books) - unseen).var() / unseen.var()
print(f"{unseen[0].nbytes} bytes became {codes[0].nbytes}, and {lost:.1%} of the variance was lost")
