"""The default rule's settings. docs/method.md says what the scores lose without each."""

# The sample
SAMPLE_ROWS = 16384  # more would cost time, and would make every ripple in the density count as a valley
COMPONENTS = 128  # sparse rows, and dense ones 8 times as wide, are projected on so many main axes
COPY_JUMP = 20  # rows are copies of each other if the next neighbour is so many times as far
STRAY = 2  # a stray's neighbours are so many radii of all the rows away
FLAG = 3  # a two-valued column parts the rows only if its step is over so many deviations of every other

# Neighbours and pieces
RANKS = 4, 8, 16, 32, 64  # spacing is read at these neighbours: the first sees thin gaps, the last shallow valleys
LEAST_DISPERSION = 0.25  # of a lattice, whose counts still vary with where a window falls
SHAPE_DIMENSION = 2.6  # rows that fill fewer dimensions show their gaps; in more, the groups are voted on
PIECES = 1024  # at most, as the merging takes time and memory as the square of this
SWEEPS = 8  # of k-means or of moves between communities, after each merge

# Gaps
GAP = 5  # the log likelihood ratio that makes a gap on a strand; in D dimensions, GAP / D² does
CHANCES = 0.4  # that grows by this share for each e-fold more places where chance could have left a gap
CONTRAST = 12  # the denser side of a gap or valley counts as at most so many times the other: a long tail sags too
ELONGATION = 2  # a curve that runs on across a border divides its evidence by up to this

# Valleys
NEAR = 12  # a cluster's neighbours are among so many nearest
WINDOW = 0.37  # of the line between two centres, on either side of a place where rows are counted
FACING = 0.25  # clusters are neighbours if this share of the rows of each face their border
DEPTH = 0.9  # a valley is below this share of its flanks, however many rows there are
LUCK = 2  # over the root of its rows: the depth that a small cluster has by chance, having been chosen for it
POOLING = 0.25  # a level's mean depth is multiplied by this power of the number of its borders
VALLEY = 1.25  # the standard deviations by which a level's borders, taken together, must be below that
RIDGE = 0.5  # in few dimensions, no border may be above it by more standard deviations than this
ROUND = 0.9  # a contact must be this many times as sparse as the centres, times the root of the clusters' elongation

# The vote
STEP = 2**0.5  # between the resolutions of two levels
PROBES = 512  # the points whose silhouette stands for all
DETOUR = 4  # a path through neighbours counts as at most this many times the straight line
SHARPNESS = 7  # a level's votes are this power of its merit
CUT_CORES = 1 / 3  # it has none if its clusters' densest points have this share of their neighbours in other clusters

# The model
MAX_LOST = 0.005  # a group is round if its centre alone would lose no more than this share of its sure points
