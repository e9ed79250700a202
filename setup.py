"""Builds every .pyx under ckmeans/. The kernel is built once for each instruction set of the target CPU family."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("ckmeans/_engine")
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))

# No contraction into fused multiply-adds: float64 results must round alike on every instruction set.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fno-wrapv"]
KERNELS = {"kernel_plain": []}
if X86:
    KERNELS["kernel_avx2"] = ["-DCKMEANS_AVX2", "-mavx2", "-mfma"]
    KERNELS["kernel_avx512"] = ["-DCKMEANS_AVX512", *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))]


def extension(source: Path) -> Extension:
    flags = FLAGS
    if source.stem in KERNELS:  # its inline functions are templates, specialised by constant arguments
        flags = [*FLAGS, *KERNELS[source.stem], "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[ENGINE.as_posix()],
        depends=[header.as_posix() for header in ENGINE.glob("*.h")],
        extra_compile_args=flags,
    )


sources = [
    source
    for source in sorted(Path("ckmeans").rglob("*.pyx"))
    if source.stem in KERNELS or not source.stem.startswith("kernel_")
]
setup(
    ext_modules=cythonize(
        [extension(source) for source in sources],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
