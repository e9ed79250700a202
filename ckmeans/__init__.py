"""k-means that finds k by itself, and a very fast exact k-means for CPUs."""

try:
    from ._fit import bindings  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"the compiled core of ckmeans did not load from {__path__[0]}. If that is a checkout, "
        "start Python in another folder, or build it there with: pip install -e ."
    ) from error

from ._auto import AutoKMeans
from ._breaks import Breaks, breaks
from ._engine.runtime.threads import build_info
from ._find_k.measure import gaps
from ._kmeans import FewDistinctRowsWarning, Iteration, KMeans
from ._metrics.indices import scores
from ._minibatch import MiniBatchKMeans
from ._report.plot import plot, plot_pieces
from ._segment import segment
from ._support.version import __version__ as __version__
from ._sweep import sweep
from ._table_model import TableModel, load

__all__ = [
    "AutoKMeans",
    "Breaks",
    "FewDistinctRowsWarning",
    "Iteration",
    "KMeans",
    "MiniBatchKMeans",
    "TableModel",
    "breaks",
    "build_info",
    "gaps",
    "load",
    "plot",
    "plot_pieces",
    "scores",
    "segment",
    "sweep",
]
