"""What the engine can take. Python's checks and the C API both hold their callers to these."""

MAX_CLUSTERS = 1 << 20  # the filters keep a centre's number in the low bits of a float32
WEIGHT_RANGE = 1e-100, 1e100  # of the largest weight, so that weighted squares fit in float64
