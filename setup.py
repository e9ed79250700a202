"""Builds every .pyx under ckmeans/. The kernel is built once for each instruction set of the target CPU family."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HEADERS = Path("ckmeans/_engine/runtime")
TARGET = sysconfig.get_platform()
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has none
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
}

# No fast maths, and no contraction into fused multiply-adds: float64 must round alike on every instruction set.
GCC_FLAGS = "-O3 -g0 -fno-fast-math -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fno-wrapv"
MSVC_FLAGS = "/O2 /fp:precise /std:c11"

# Each kernel's CPU family, its flags for GCC and Clang, and its flags for MSVC. No other module gets any of these.
KERNELS = {
    "kernel_plain": (None, "", ""),
    "kernel_avx2": ("x86_64", "-DCKMEANS_AVX2 -mavx2 -mfma -mf16c", "/DCKMEANS_AVX2 /arch:AVX2"),
    "kernel_avxvnni": (
        "x86_64",
        "-DCKMEANS_AVX2 -DCKMEANS_AVX_VNNI -mavx2 -mfma -mf16c -mavxvnni",
        "/DCKMEANS_AVX2 /DCKMEANS_AVX_VNNI /arch:AVX2",
    ),
    "kernel_avx512": (
        "x86_64",
        "-DCKMEANS_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni",
        "/DCKMEANS_AVX512 /arch:AVX512",
    ),
    "kernel_neon": ("arm64", "-DCKMEANS_NEON", "/DCKMEANS_NEON"),
    "kernel_neondot": ("arm64", "-DCKMEANS_NEON_DOT -march=armv8.2-a+dotprod", "/DCKMEANS_NEON_DOT"),
}
FAMILIES = {None: "", "x86_64": ("x86_64", "amd64", "universal2"), "arm64": ("arm64", "aarch64", "universal2")}


def flags_for(module: str, msvc: bool) -> list[str]:
    flags = (MSVC_FLAGS if msvc else GCC_FLAGS).split()
    if module in KERNELS:
        family, for_gcc, for_msvc = KERNELS[module]
        for flag in (for_msvc if msvc else for_gcc).split():
            # A universal build for macOS compiles the other family's half as plain C, which is never chosen.
            flags += [f"-Xarch_{family}", flag] if TARGET.endswith("universal2") else [flag]
        # A kernel's inline functions are templates, specialised by constant arguments.
        flags.append(
            "/DCYTHON_INLINE=__forceinline" if msvc else "-DCYTHON_INLINE=inline __attribute__((always_inline, unused))"
        )
    return flags + os.environ.get("CKMEANS_CFLAGS", "").split()  # unlike CFLAGS, these come last and so prevail


class BuildExtensions(build_ext):
    """Runs Cython only when compiling, so that an sdist holds no generated C, and picks flags for the compiler."""

    def build_extensions(self) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        if msvc and not self.compiler.initialized:  # parallel jobs would race to do it
            self.compiler.initialize()
        translated = cythonize(self.extensions, build_dir="build", compiler_directives=DIRECTIVES)
        for extension, translation in zip(self.extensions, translated, strict=True):
            extension.sources = translation.sources
            extension.extra_compile_args = flags_for(extension.name.rpartition(".")[2], msvc)
            if not msvc and "CKMEANS_CFLAGS" not in os.environ:  # the names of local functions only swell the wheel
                extension.extra_link_args = ["-Wl,-x"]
        super().build_extensions()


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[HEADERS.as_posix()],
        depends=["setup.py", *(header.as_posix() for header in HEADERS.glob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        optional=source.stem == "kernel_avxvnni",  # compilers from before 2021 lack it, and kernel_avx2 then serves
    )


def suits_target(source: Path) -> bool:
    return source.stem not in KERNELS or TARGET.endswith(FAMILIES[KERNELS[source.stem][0]])


if sys.maxsize < 1 << 32:
    sys.exit("ckmeans needs a 64-bit Python")

setup(
    ext_modules=[extension(source) for source in sorted(Path("ckmeans").rglob("*.pyx")) if suits_target(source)],
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}, "bdist_wheel": {"py_limited_api": STABLE_ABI and "cp311"}},
)
