"""AutoKMeans: checks the arguments, runs a rule that finds k, labels every row, and keeps the result."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from ._base import state
from ._base.estimator import Clusterer
from ._data import checks
from ._data.dataset import Dataset, Part, relabel
from ._data.opening import open_dataset
from ._data.statistics import ClusterStatistics
from ._find_k import default, links, paper
from ._find_k.alternatives import next_choices
from ._find_k.arrays import components, means
from ._find_k.firmness import firmness_word
from ._find_k.measure import AVERS
from ._find_k.partition import NOISE, Findings, Partition, Settings, with_noise
from ._find_k.projection import Projection, as_dense, used_columns
from ._metrics.pairs import centre_distances
from ._support.arrays import unit_of
from ._support.types import Doubles, Labels

RULES = "valley", "paper"
RESOLUTIONS = 0.01, 100


class AutoKMeans(Clusterer):
    """k-means that finds k: it cuts the rows into too many pieces, and merges those with no gap between them.

    Parameters
    ----------
    rule : "valley" parts groups at gaps and valleys, at the level that suits best. "paper" is that of Wu and Hu (2007).
    n_pieces : the pieces to start from: a number, "sqrt" for ⌊√n⌋ or "log" for ⌊2 ln n⌋. None suits the rule.
    aver : for the paper's rule, how to take a piece's spacing: "auto", "volume" or "tree".
    max_gap : the paper's rule merges pieces whose intval is at most this many times their aver.
    resolution : multiplies all evidence for a gap, so that above 1 the groups are finer, and below 1 coarser.
    min_clusters, max_clusters : bounds on k. A bound that the answer meets changes nothing.
    noise : give -1 to rows that lie far from every piece, and leave them out of the centres and the SSE.
    metric : "euclidean", or "cosine" to cluster the rows' directions.
    random_state : a seed, a NumPy generator, or None for NumPy's global state.
    n_threads : the most threads to use. None is every core that the process may use.

    Attributes
    ----------
    n_clusters_, labels_, cluster_centers_, inertia_ : the groups, numbered by falling size; their means; the SSE.
    piece_centers_, piece_groups_, piece_weights_ : the pieces, the group of each, and the weight of its rows.
    links_ : a record for each pair of neighbouring pieces: cd, md, intval, aver, the evidence, merged or not, and why.
    firmness_ : how surely each group would be found again: weak below 1.5, and firm from 3.
    next_k_ : the coarser and finer levels, the most plausible first. `cut` gives their labels.
    anchor_centers_, anchor_regions_, piece_regions_, merges_ : what `predict` and `cut` go by.
    """

    _predicts_by = "piece_centers_"
    _model_attributes = (
        *("n_clusters_", "cluster_centers_", "inertia_", "n_features_in_", "links_", "firmness_", "next_k_"),
        *("piece_centers_", "piece_groups_", "piece_weights_", "piece_regions_"),
        *("anchor_centers_", "anchor_regions_", "merges_"),
        *("_piece_reach", "_projected_columns", "_projection_axes"),
    )
    _takes_sparse = True
    # What a model from before these existed has in their place.
    noise = False
    _piece_reach = np.zeros(0)
    _projected_columns, _projection_axes = Projection()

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
        noise: bool = False,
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
        self.noise = noise
        self.metric = metric
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the groups among the rows of X. `y` is ignored."""
        names = checks.column_names(X)
        dataset = open_dataset(X, sample_weight, self.metric, self.n_threads, many_passes=True)
        self._fit(dataset)
        self._remember_columns(names, dataset.shape[1])
        return self

    def predict(self, X: Any) -> Labels:
        """Each row's group."""
        dataset = self._open_new(X)
        return self._per_row(dataset, partial(self._partition().groups, self.piece_groups_), np.int32)

    def memberships(self, X: Any) -> Any:
        """Each row's share in each group. A row's shares add up to 1, and the largest is that of its nearest group."""
        dataset = self._open_new(X)
        task = partial(self._partition().memberships, self.piece_groups_)
        return self._per_row(dataset, task, np.float64, (self.n_clusters_,))

    def cut(self, k: int, X: Any = None) -> Labels:
        """The best labels for k groups, with no refit: of the rows that were fitted, or of X."""
        self._check_fitted()
        if checks.check_count(k, "k") > len(self.piece_centers_):
            raise ValueError(
                f"k={k} is more than the model's {len(self.piece_centers_)} pieces; fit with min_clusters={k}"
            )
        groups = self._partition().cut(k, self.piece_weights_)
        if X is not None:
            return self._per_row(self._open_new(X), partial(self._partition().groups, groups), np.int32)
        if not hasattr(self, "_row_pieces"):
            raise ValueError("a loaded model does not hold the rows that it was fitted to; use cut(k, X)")
        return relabel(self._row_pieces, with_noise(groups))

    def summary(self) -> str:
        """The answer in words: k, how firmly the groups stand apart, and which other k come next."""
        self._check_fitted()
        if self.n_clusters_ == 1:
            if not len(self.next_k_):
                return "One group: its rows are all the same." if not self.inertia_ else "One group, of one piece."
            why = "max_clusters is 1" if "max_clusters" in self.links_["reason"] else "no gap or valley parts the rows"
            return f"One group: {why}. The best split is into {self.next_k_[0]}; cut({self.next_k_[0]}) gives it."
        others = f" Next most plausible: k = {', '.join(map(str, self.next_k_))}." if len(self.next_k_) else ""
        lines = [f"{self.n_clusters_} groups.{others}"]
        for group, firmness in enumerate(self.firmness_):
            word = "forced" if firmness <= 1 else firmness_word(firmness)
            share = self.piece_weights_[self.piece_groups_ == group].sum() / self.piece_weights_.sum()
            lines.append(f"Group {group}: {share:.1%} of the rows, firmness {firmness:.1f} ({word})")
        return "\n".join(lines)

    def _partition(self) -> Partition:
        return Partition(
            anchor_centers=self.anchor_centers_,
            anchor_regions=self.anchor_regions_,
            piece_centers=self.piece_centers_,
            piece_regions=self.piece_regions_,
            merges=self.merges_,
            piece_reach=self._piece_reach,
        )

    def _per_row(
        self, dataset: Dataset, task: Callable[[Part], Any], dtype: Any, shape: tuple[int, ...] = ()
    ) -> np.ndarray:
        projection = Projection(self._projected_columns, self._projection_axes)
        return dataset.per_row(partial(_projected, projection, task), dtype, shape)

    def _least_label(self) -> int:
        return NOISE if np.size(self._piece_reach) else 0

    def _check_state(self) -> None:
        super()._check_state()
        k = len(self.cluster_centers_)
        state.check_whole(self.n_clusters_, "n_clusters_", k, k)
        columns = self._projected_columns
        state.check_array(columns, "_projected_columns", state.INTEGERS, (None,), 0, self.n_features_in_ - 1)
        state.check_array(self._projection_axes, "_projection_axes", state.FLOATS, (len(columns), None))
        width = self._projection_axes.shape[1] if len(columns) else self.n_features_in_
        for key in ("piece_centers_", "anchor_centers_"):
            state.check_array(getattr(self, key), key, state.DOUBLES, (None, width))
        p = len(self.piece_centers_)
        reaches = p if np.size(self._piece_reach) else 0
        state.check_array(self._piece_reach, "_piece_reach", state.DOUBLES, (reaches,), 0, np.inf)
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
        settings = self._settings(dataset)
        least = settings.min_clusters
        most = np.inf if self.max_clusters is None else checks.check_count(self.max_clusters, "max_clusters", least)
        dense, projection = as_dense(dataset, settings.seed)
        found = self._find(dense, settings)
        partition = found.partition
        centers = partition.piece_centers
        if len(centers) < least:
            raise ValueError(
                f"min_clusters={least} is more than the {len(centers)} pieces that the distinct rows "
                f"of X make (n_samples={dataset.shape[0]})"
            )
        pieces, statistics = dense.label(partition.pieces, np.vstack([centers, centers[:1]]))
        statistics = statistics.first(len(centers))  # without the noise
        k = int(min(max(found.k, least), most))
        groups = partition.cut(k, statistics.weights)
        cd = centre_distances(centers, settings.threads)

        self.n_clusters_ = k
        self.labels_ = relabel(pieces, with_noise(groups))
        self._row_pieces = pieces
        self.anchor_centers_, self.anchor_regions_, self.piece_centers_, self.piece_regions_ = partition[:4]
        self.merges_ = partition.merges
        self._piece_reach = partition.piece_reach
        self._projected_columns, self._projection_axes = projection
        self.piece_groups_ = groups
        self.piece_weights_ = statistics.weights
        self.links_ = links.list_links(found, cd, groups)
        self.firmness_ = links.firmness(found, groups)
        self.next_k_ = next_choices(found, cd, statistics.weights, k)
        if not len(projection.columns):
            self.cluster_centers_ = self._measure_groups(statistics, groups).astype(dataset.dtype)
            return
        narrowed, columns = used_columns(dataset)  # the centres and the SSE are in the columns of X
        self.cluster_centers_ = np.zeros((k, dataset.shape[1]), dataset.dtype)
        statistics = _group_statistics(narrowed, self.labels_, k)
        self.cluster_centers_[:, columns] = self._measure_groups(statistics, np.arange(k, dtype=np.int32))

    def _measure_groups(self, statistics: ClusterStatistics, groups: Labels) -> Doubles:
        """Set `inertia_`, and return the groups' centres, from the statistics of their parts."""
        centers = means(statistics.means(), groups, statistics.weights)
        if self.metric == "cosine":
            centers /= np.maximum(np.linalg.norm(centers, axis=1, keepdims=True), 1e-300)
        with np.errstate(over="ignore"):
            self.inertia_ = statistics.sse(centers[groups])
        return centers

    def _settings(self, dataset: Dataset) -> Settings:
        rule = checks.check_choice(self.rule, "rule", RULES)
        resolution = checks.check_amount(self.resolution, "resolution")
        if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
            raise ValueError(f"resolution must be from {RESOLUTIONS[0]} to {RESOLUTIONS[1]}, not {resolution}")
        if not isinstance(self.noise, bool | np.bool_):
            raise ValueError(f"noise must be True or False, not {self.noise!r}")
        most = paper.MAX_PIECES if rule == "paper" else default.MAX_PIECES
        return Settings(
            n_pieces=None if self.n_pieces is None else paper.count_pieces(self.n_pieces, dataset.shape[0], most),
            min_clusters=checks.check_count(self.min_clusters, "min_clusters", most=default.MAX_PIECES),
            resolution=resolution,
            noise=bool(self.noise),
            seed=checks.check_seed(self.random_state),
            threads=dataset.threads(),
        )

    def _find(self, dataset: Dataset, settings: Settings) -> Findings:
        aver = checks.check_choice(self.aver, "aver", AVERS)
        max_gap = checks.check_amount(self.max_gap, "max_gap")
        if self.rule == "paper":
            return paper.find_groups(dataset, settings, aver, max_gap)
        return default.find_groups(dataset, settings)


def _projected(projection: Projection, task: Callable[[Part], Any], part: Part) -> Any:
    return task(projection.apply(part))


def _group_statistics(dataset: Dataset, labels: Labels, k: int) -> ClusterStatistics:
    labels = np.where(labels == NOISE, np.int32(k), labels)
    centers = dataset.cluster_means(labels, k + 1)
    return dataset.cluster_statistics(labels, centers, unit_of(centers[:k])).first(k)
