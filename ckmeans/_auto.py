"""AutoKMeans: checks the arguments, runs a rule that finds k, labels every row, and keeps the result."""

from functools import partial
from typing import Any, Self

import numpy as np

from ._base.estimator import Clusterer
from ._data import checks
from ._data.rows import open_table
from ._data.tables import Part, Table, relabel
from ._find_k import default, links, paper, passes
from ._find_k.arrays import means, unit_of
from ._find_k.measure import AVERS
from ._find_k.partition import Findings, Partition
from ._find_k.sample import draw_sample
from ._support.types import Doubles, Labels

RULES = "valley", "paper"
RESOLUTIONS = 0.01, 100
WEAK, FIRM = 1.5, 3  # the words that `summary` has for firmness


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
        names, table = checks.column_names(X), open_table(X, self.metric, self.n_threads)
        table.weigh(sample_weight, keep=True)
        self._fit(table)
        self._remember_columns(names, table.shape[1])
        return self

    def predict(self, X: Any) -> Labels:
        """Each row's group."""
        self._check_fitted()
        return self._label(X, self.piece_groups_)

    def cut(self, k: int, X: Any = None) -> Labels:
        """The best labels for k groups, with no refit: of the rows that were fitted, or of X."""
        self._check_fitted()
        if checks.check_count(k, "k") > len(self.piece_centers_):
            raise ValueError(
                f"k={k} is more than the model's {len(self.piece_centers_)} pieces; fit with min_clusters={k}"
            )
        groups = self._partition().cut(k, self.piece_weights_)
        if X is not None:
            return self._label(X, groups)
        if not hasattr(self, "_row_pieces"):
            raise ValueError("a loaded model does not hold the rows that it was fitted to; use cut(k, X)")
        return relabel(self._row_pieces, groups)  # type: ignore[no-any-return]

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
            word = "forced" if firmness <= 1 else "weak" if firmness < WEAK else "clear" if firmness < FIRM else "firm"
            share = self.piece_weights_[self.piece_groups_ == group].sum() / self.piece_weights_.sum()
            lines.append(f"Group {group}: {share:.1%} of the rows, firmness {firmness:.1f} ({word})")
        return "\n".join(lines)

    def _partition(self) -> Partition:
        return Partition(
            self.anchor_centers_, self.anchor_regions_, self.piece_centers_, self.piece_regions_, self.merges_
        )

    def _label(self, X: Any, groups: Labels) -> Labels:
        self._check_names(X)
        table = open_table(X, self.metric, self.n_threads)
        self._check_width(table.shape[1])
        return table.per_row(partial(self._partition().groups, groups), np.int32)

    def _fit(self, table: Table) -> None:
        least = checks.check_count(self.min_clusters, "min_clusters", most=default.MAX_PIECES)
        most = np.inf if self.max_clusters is None else checks.check_count(self.max_clusters, "max_clusters", least)
        found = self._find(table, least)
        partition = found.partition
        if len(partition.piece_centers) < least:
            raise ValueError(
                f"min_clusters={least} is more than the {len(partition.piece_centers)} pieces that the distinct rows "
                f"of X make (n_samples={table.shape[0]})"
            )
        pieces = table.per_row(partition.pieces, np.int32)
        unit = unit_of(partition.piece_centers)
        known = pieces if isinstance(pieces, np.ndarray) else None  # Dask's are lazy, so its parts label themselves
        weights, sums, squares = table.reduce(_tally, _add_tallies, partition, unit, known)

        self.n_clusters_ = int(min(max(found.k, least), most))
        groups = partition.cut(self.n_clusters_, weights)
        self._row_pieces, self.labels_ = pieces, relabel(pieces, groups)
        self.anchor_centers_, self.anchor_regions_, self.piece_centers_, self.piece_regions_, self.merges_ = partition
        self.piece_groups_, self.piece_weights_ = groups, weights
        self.links_ = links.list_links(found, groups)
        self.firmness_ = links.firmness(found, groups)
        self.next_k_ = links.next_choices(found, self.n_clusters_)

        centers = means(partition.piece_centers + sums / weights[:, None] / unit, groups, weights)
        if self.metric == "cosine":
            centers /= np.maximum(np.linalg.norm(centers, axis=1, keepdims=True), 1e-300)
        shifts = partition.piece_centers * unit - centers[groups] * unit
        self.inertia_ = max(float((squares + shifts * (2 * sums + weights[:, None] * shifts)).sum()), 0) / unit / unit
        self.cluster_centers_ = centers.astype(table.dtype)

    def _find(self, table: Table, least: int) -> Findings:
        rule, aver = checks.check_choice(self.rule, "rule", RULES), checks.check_choice(self.aver, "aver", AVERS)
        max_gap = checks.check_amount(self.max_gap, "max_gap")
        resolution = checks.check_amount(self.resolution, "resolution")
        if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
            raise ValueError(f"resolution must be from {RESOLUTIONS[0]} to {RESOLUTIONS[1]}, not {resolution}")
        seed, threads = checks.check_seed(self.random_state), checks.check_threads(self.n_threads)
        if rule == "paper":
            rows, asked = table.whole(), "sqrt" if self.n_pieces is None else self.n_pieces
            count = max(paper.count_pieces(asked, len(rows), paper.MAX_PIECES), least)
            return paper.find_groups(rows, table.all_weights(), count, aver, max_gap / resolution, seed, self.n_threads)
        sample = draw_sample(table, seed, threads)
        if self.n_pieces is None:
            count = default.usual_pieces(len(sample.points))
        else:
            count = paper.count_pieces(self.n_pieces, table.shape[0], default.MAX_PIECES)
        return default.find_groups(sample, count, least, resolution, seed, threads)


def _tally(part: Part, partition: Partition, unit: float, pieces: Labels | None) -> tuple[Doubles, ...]:
    labels = partition.pieces(part.rows, part.threads) if pieces is None else pieces[part.span]
    return passes.moments(part.rows, part.weights, labels, partition.piece_centers, unit)


def _add_tallies(a: tuple[Doubles, ...], b: tuple[Doubles, ...]) -> tuple[Doubles, ...]:
    return tuple(map(np.add, a, b))
