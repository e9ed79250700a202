"""k-means that finds k by itself, and a very fast exact k-means for CPUs."""

from ._kmeans import FewDistinctRowsWarning, Iteration, KMeans
from ._model_file import load
from ._plot import plot, plot_pieces
from ._table_model import TableModel
from ._threads import build_info

__version__ = "0.1.0"
__all__ = ["FewDistinctRowsWarning", "Iteration", "KMeans", "TableModel", "build_info", "load", "plot", "plot_pieces"]
