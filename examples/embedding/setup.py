"""Nothing here names ckmeans: Cython finds its declarations in the installed package, and there is nothing to link."""

import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

# OpenMP is for this package's own `prange`. Apple's compiler has none, and there the loops run in turn.
COMPILE, LINK = {"win32": (["/openmp"], []), "darwin": ([], [])}.get(sys.platform, (["-fopenmp"], ["-fopenmp"]))

codebooks = Extension(
    "product_quantiser._codebooks",
    ["product_quantiser/_codebooks.pyx"],
    extra_compile_args=COMPILE,
    extra_link_args=LINK,
)
setup(ext_modules=cythonize([codebooks], build_dir="build"))
