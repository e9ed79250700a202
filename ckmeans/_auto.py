"""AutoKMeans: checks the arguments, runs a rule that finds k, labels every row, and keeps the result."""

from functools import partial
from typing import Any, Self

import numpy as np

from ._base import state
from ._base.estimator import Clusterer
from ._data import checks
from ._data.dataset import Dataset, relabel
from ._data.frames import is_sparse_frame
from ._data.opening import open_dataset
from ._find_k import default, links, paper
from ._find_k.arrays import components, means
from ._find_k.firmness import firmness_word
from ._find_k.measure import AVERS
from ._find_k.partition import Findings, Partition
from ._find_k.sample import draw_sample
from ._support.types import Labels

RULES = "valley", "paper"
RESOLUTIONS = 0.01, 100


class AutoKMeans(Clusterer):
    """k-means that finds k: it cuts the rows into too many pieces, and merges those with no gap between them.

    Parameters
    ----------
    rule : "valley" parts groups of any shape at gaps, and round ones at valleys. "paper" is that of Wu and Hu (2007).
    n_pieces : the pieces to start from: a number, "sqrt" for ⌊√n⌋ or "log" for ⌊2 ln n⌋. None suits the rule.
    aver : for the paper's rule, how to take a piece's spacing: "auto", "volume" or "tree".
    max_gap : the paper's rule merges pieces whose intval is at most this many times their aver.
    resolution : multiplies all evidence for a gap, so that above 1 the groups are finer, and below 1 coarser.
    min_clusters, max_clusters : bounds on k. A bound that the answer meets changes nothing.
    metric : "euclidean", or "cosine" to cluster the rows' directions.
    random_state : a seed, a NumPy generator, or None for NumPy's global state.
    n_threads : the most threads to use. None is every core that the process may use.

    Attributes
    ----------
    n_clusters_, labels_, cluster_centers_, inertia_ : the groups, numbered by falling size; their means; the SSE.
    piece_centers_, piece_groups_, piece_weights_ : the pieces, the group of each, and the weight of its rows.
    links_ : a record for each pair of neighbouring pieces: cd, md, intval, aver, the evidence, merged or not, and why.
    firmness_ : each group's weakest evidence against another. 1 is the threshold.
    next_k_ : other numbers of groups, the most plausible first. `cut` gives their labels.
    anchor_centers_, anchor_regions_, piece_regions_, merges_ : what `predict` and `cut` go by.
    """

    _predicts_by = "piece_centers_"
    _model_attributes = (
        *("n_clusters_", "cluster_centers_", "inertia_", "n_features_in_", "links_", "firmness_", "next_k_"),
        *("piece_centers_", "piece_groups_", "piece_weights_", "piece_regions_"),
        *("anchor_centers_", "anchor_regions_", "merges_"),
    )

    def __init__(
        self,
        *,
        rule: str = "valley",
        n_pieces: int | str | None = None,
        aver: str = "auto",
        max_gap: float = paper.MAX_GAP,
        resolution: float = 1.0,
        min_clusters: int = 1,
        max_clusters: int | None = None,
        metric: str = "euclidean",
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.rule = rule
        self.n_pieces = n_pieces
        self.aver = aver
        self.max_gap = max_gap
        self.resolution = resolution
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.metric = metric
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the groups among the rows of X. `y` is ignored."""
        if checks.is_sparse(X):
            raise TypeError(
                "AutoKMeans does not take sparse X: reduce it to dense columns first, as with scikit-learn's "
                "TruncatedSVD(100); or use X.toarray() if that fits in memory; or use KMeans, which takes it as it is"
            )
        names = checks.column_names(X)
        if is_sparse_frame(X):
            X = checks.check_matrix(X)
        dataset = open_dataset(X, sample_weight, self.metric, self.n_threads, many_passes=True)
        self._fit(dataset)
        self._remember_columns(names, dataset.shape[1])
        return self

    def predict(self, X: Any) -> Labels:
        """Each row's group."""
        return self._open_new(X).per_row(partial(self._partition().groups, self.piece_groups_), np.int32)

    def cut(self, k: int, X: Any = None) -> Labels:
        """The best labels for k groups, with no refit: of the rows that were fitted, or of X."""
        self._check_fitted()
        if checks.check_count(k, "k") > len(self.piece_centers_):
            raise ValueError(
                f"k={k} is more than the model's {len(self.piece_centers_)} pieces; fit with min_clusters={k}"
            )
        groups = self._partition().cut(k, self.piece_weights_)
        if X is not None:
            return self._open_new(X).per_row(partial(self._partition().groups, groups), np.int32)
        if not hasattr(self, "_row_pieces"):
            raise ValueError("a loaded model does not hold the rows that it was fitted to; use cut(k, X)")
        return relabel(self._row_pieces, groups)

    def summary(self) -> str:
        """The answer in words: k, how firmly the groups stand apart, and which other k come next."""
        self._check_fitted()
        if self.n_clusters_ == 1:
            if not len(self.next_k_):
                return "One group: its rows are all the same." if not self.inertia_ else "One group, of one piece."
            why = "max_clusters is 1" if "max_clusters" in self.links_["reason"] else "no gap or valley parts the rows"
            return f"One group: {why}. The best split is into {self.next_k_[0]}; cut({self.next_k_[0]}) gives it."
        lines = [f"{self.n_clusters_} groups. Next most plausible: k = {', '.join(map(str, self.next_k_))}."]
        for group, firmness in enumerate(self.firmness_):
            word = "forced" if firmness <= 1 else firmness_word(firmness)
            share = self.piece_weights_[self.piece_groups_ == group].sum() / self.piece_weights_.sum()
            lines.append(f"Group {group}: {share:.1%} of the rows, firmness {firmness:.1f} ({word})")
        return "\n".join(lines)

    def _partition(self) -> Partition:
        return Partition(
            self.anchor_centers_, self.anchor_regions_, self.piece_centers_, self.piece_regions_, self.merges_
        )

    def _check_state(self) -> None:
        super()._check_state()
        k = len(self.cluster_centers_)
        state.check_whole(self.n_clusters_, "n_clusters_", k, k)
        for key in ("piece_centers_", "anchor_centers_"):
            state.check_array(getattr(self, key), key, state.DOUBLES, (None, self.n_features_in_))
        p = len(self.piece_centers_)
        state.check_array(self.piece_groups_, "piece_groups_", state.LABELS, (p,), 0, k - 1)
        state.check_array(self.piece_weights_, "piece_weights_", state.DOUBLES, (p,), 0)
        state.check_array(self.piece_regions_, "piece_regions_", state.LABELS, (p,), 0, p - 1)
        state.check_array(self.anchor_regions_, "anchor_regions_", state.LABELS, (len(self.anchor_centers_),), 0)
        if not set(self.anchor_regions_) == set(self.piece_regions_) == set(range(self.piece_regions_.max() + 1)):
            raise ValueError("anchor_regions_ and piece_regions_ must each name every region")
        state.check_array(self.merges_, "merges_", state.INTEGERS, (p - 1, 2), 0, p - 1)
        if components(p, self.merges_).any():
            raise ValueError("merges_ must join all the pieces")
        if not np.array_equal(self._partition().cut(k, self.piece_weights_), self.piece_groups_):
            raise ValueError("merges_ and piece_weights_ do not give piece_groups_")
        state.check_array(self.firmness_, "firmness_", state.FLOATS, (k,), 0, np.inf)
        state.check_array(self.next_k_, "next_k_", state.INTEGERS, (None,), 1, p)
        if getattr(self.links_, "dtype", None) != links.LINK:
            raise ValueError(f"links_ must have the fields {links.LINK}")
        for end in ("a", "b"):
            state.check_array(self.links_[end], "links_", state.LABELS, (None,), 0, p - 1)

    def _fit(self, dataset: Dataset) -> None:
        least = checks.check_count(self.min_clusters, "min_clusters", most=default.MAX_PIECES)
        most = np.inf if self.max_clusters is None else checks.check_count(self.max_clusters, "max_clusters", least)
        found = self._find(dataset, least)
        partition = found.partition
        if len(partition.piece_centers) < least:
            raise ValueError(
                f"min_clusters={least} is more than the {len(partition.piece_centers)} pieces that the distinct rows "
                f"of X make (n_samples={dataset.shape[0]})"
            )
        pieces, statistics = dataset.label(partition.pieces, partition.piece_centers)
        weights = statistics.weights

        self.n_clusters_ = int(min(max(found.k, least), most))
        groups = partition.cut(self.n_clusters_, weights)
        self._row_pieces, self.labels_ = pieces, relabel(pieces, groups)
        self.anchor_centers_, self.anchor_regions_, self.piece_centers_, self.piece_regions_, self.merges_ = partition
        self.piece_groups_, self.piece_weights_ = groups, weights
        self.links_ = links.list_links(found, groups)
        self.firmness_ = links.firmness(found, groups)
        self.next_k_ = links.next_choices(found, self.n_clusters_)

        centers = means(statistics.means(), groups, weights)
        if self.metric == "cosine":
            centers /= np.maximum(np.linalg.norm(centers, axis=1, keepdims=True), 1e-300)
        self.inertia_ = statistics.sse(centers[groups])
        self.cluster_centers_ = centers.astype(dataset.dtype)

    def _find(self, dataset: Dataset, least: int) -> Findings:
        rule, aver = checks.check_choice(self.rule, "rule", RULES), checks.check_choice(self.aver, "aver", AVERS)
        max_gap = checks.check_amount(self.max_gap, "max_gap")
        resolution = checks.check_amount(self.resolution, "resolution")
        if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
            raise ValueError(f"resolution must be from {RESOLUTIONS[0]} to {RESOLUTIONS[1]}, not {resolution}")
        seed = checks.check_seed(self.random_state)
        threads = dataset.threads()
        if rule == "paper":
            rows = dataset.in_memory().rows
            asked = "sqrt" if self.n_pieces is None else self.n_pieces
            count = max(paper.count_pieces(asked, len(rows), paper.MAX_PIECES), least)
            return paper.find_groups(rows, dataset.all_weights(), count, aver, max_gap / resolution, seed, threads)
        sample = draw_sample(dataset, seed, threads)
        if self.n_pieces is None:
            count = default.usual_pieces(len(sample.points))
        else:
            count = paper.count_pieces(self.n_pieces, dataset.shape[0], default.MAX_PIECES)
        return default.find_groups(sample, count, least, resolution, seed, threads)
