"""Generated shapes in two and three dimensions: curves, rings, bridges, noise, uneven densities and touching blobs."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy import pi

Case = tuple[str, np.ndarray, np.ndarray]


class Pen:
    """Draws the parts that the inputs are made of."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def arc(self, n, radius, noise, start=0, stop=2 * pi, center=(0, 0), even=False):
        t = np.linspace(start, stop, n, endpoint=False) if even else self.rng.uniform(start, stop, n)
        return self.rng.normal(radius * np.c_[np.cos(t), np.sin(t)] + center, noise)

    def disc(self, n, radius, center=(0, 0), hole=0, start=0, stop=2 * pi):
        return self.arc(n, np.sqrt(self.rng.uniform(hole**2, radius**2, (n, 1))), 0, start, stop, center)

    def box(self, n, low, high):
        return self.rng.uniform(low, high, (n, len(low)))

    def blob(self, n, center, spread=1):
        return self.rng.normal(center, spread, (n, len(center)))

    def ellipse(self, center):
        n, turn = self.rng.integers(60, 400), np.linalg.qr(self.rng.normal(size=(2, 2)))[0]
        return self.blob(n, (0, 0), self.rng.uniform((1, 0.3), (2.2, 1))) @ turn + center + self.rng.uniform(-2, 2, 2)

    def spiral(self, n, phase, noise, turns, even=False):
        t = (np.linspace(0.15, 1, n) if even else np.sqrt(self.rng.uniform(0.03, 1, n))) * turns * 2 * pi
        return self.rng.normal(np.c_[np.cos(t + phase), np.sin(t + phase)] * t[:, None], noise)

    def curve(self, n, length, noise, place):
        return self.rng.normal(np.column_stack(place(self.rng.uniform(0, length, n))), noise)

    def shell(self, n, radius):
        directions = self.rng.normal(size=(n, 3))
        return self.rng.normal(radius * directions / np.linalg.norm(directions, axis=1, keepdims=True), 0.05)

    def moons(self, n, noise):
        return [self.arc(n, 1, noise, 0, pi), self.arc(n, 1, noise, pi, 2 * pi, (1, 0.5))]

    def u(self):
        return np.vstack(
            [self.box(500, (7, 0), (8, 5)), self.box(200, (8, 0), (10, 1)), self.box(500, (10, 0), (11, 5))]
        )

    def letters(self):
        ell = np.vstack([self.box(600, (0, 0), (1, 6)), self.box(400, (1, 0), (5, 1))])
        target = self.disc(600, 1.7, (3.6, 3.6), 1), self.disc(70, 0.45, (3.6, 3.6))
        return [ell, self.u(), *target, self.box(250, (8.6, 1.7), (9.4, 5))]

    def discs(self):
        ovals = [self.disc(400, 1) * (1.2, 0.5) + (x, 3.2) for x in (-1.2, 2)]
        return [self.disc(1200, 2), *(self.disc(200, 0.5, (3.2, y)) for y in (0.7, -0.7)), *ovals]


def case(name: str, parts: list[np.ndarray], *noise: np.ndarray) -> Case:
    labels = np.repeat([*range(1, len(parts) + 1), *[0] * len(noise)], [len(part) for part in (*parts, *noise)])
    return name, np.vstack([*parts, *noise]), labels[None]


def curves(pen: Pen) -> Iterator[Case]:
    for n, noise in ((100, 0.05), (250, 0.08), (1000, 0.11)):
        yield case(f"moons-{n}", pen.moons(n, noise))
    for n, noise in ((150, 0.04), (700, 0.07)):
        yield case(f"circles-{n}", [pen.arc(n, radius, noise) for radius in (1, 0.5)])
    yield case("dartboard", [pen.arc(250, radius, 0, even=True) for radius in (1, 2, 3, 4)])
    yield case("rings", [pen.arc(300, radius, 0.1) for radius in (1, 2, 3)])
    yield case("spirals-even", [pen.spiral(150, phase, 0.03, 1.5, even=True) for phase in (0, pi)])
    yield case("spirals-2", [pen.spiral(600, phase, 0.25, 2) for phase in (0, pi)])
    yield case("spirals-3", [pen.spiral(500, 2 * pi * arm / 3, 0.15, 1.2) for arm in range(3)])
    lines = (120, 1, 0), (100, 0.7, 0.15), (150, 1, 0.3), (80, 0.5, 0.45)
    yield case("lines", [pen.curve(n, length, 0.01, lambda t: (t, 0 * t)) + np.r_[0, y] for n, length, y in lines])
    yield case("waves", [pen.curve(500, 12, 0.12, lambda t: (t, np.sin(t))) + np.r_[0, y] for y in (0, 1.8, 3.6)])
    link = [pen.curve(400, 2 * pi, 0.08, lambda t: (np.cos(t), np.sin(t), 0 * t)) for _ in range(2)]
    yield case("links", [link[0], link[1][:, [0, 2, 1]] + (1, 0, 0)])
    helix = [pen.curve(500, 12, 0.07, lambda t: (np.cos(t), np.sin(t), t / 3)) for _ in range(2)]
    yield case("helices", [helix[0], helix[1] * (-1, -1, 1)])
    yield case("one-ring", [pen.arc(800, 1, 0.05)])
    yield case("one-spiral", [pen.spiral(600, 0, 0.1, 2)])


def clouds(pen: Pen) -> Iterator[Case]:
    yield case("long", [pen.blob(500, (0, y), (1, 0.1)) for y in (0, 1)])
    yield case("cigars", [pen.blob(200, (0, y), (4, 0.3)) for y in (0, 2, 4, 6)])
    for apart in (6, 4.5, 3.5):
        yield case(f"four-{apart}", [pen.blob(250, center) for center in product((0, apart), repeat=2)])
    for ratio in (4, 10):
        sizes = np.array([ratio, 1, 1, 1]) * 1000 // (ratio + 3)
        yield case(f"sizes-{ratio}", list(map(pen.blob, sizes, product((0, 5), repeat=2))))
    yield case("nine", [pen.blob(100, center) for center in product((0, 4, 8), repeat=2)])
    yield case("twenty", [pen.blob(50, center) for center in product(range(0, 35, 7), range(0, 28, 7))])
    yield case("spreads", [pen.blob(500, (0, 0), 2.5), pen.blob(300, (9, 0)), pen.blob(200, (5, 7), 0.4)])
    yield case("ellipses", [pen.ellipse(center) for center in product(range(0, 36, 9), range(0, 27, 9))])
    yield case("corners", [pen.blob(100, center) for center in product((0, 5), repeat=3)])
    yield case("few", [pen.blob(25, center) for center in ((0, 0), (6, 0), (3, 5.5))])
    yield case("heavy", [pen.rng.standard_t(3, (300, 2)) + center for center in ((0, 0), (8, 0), (4, 7))])
    spots = [pen.blob(150, center, 0.5) for center in ((0, 0), (4, 1), (1, 5), (6, 6), (8, 1))]
    yield case("blobs-noise", spots, pen.box(400, (-3, -3), (11, 9)))


def solids(pen: Pen) -> Iterator[Case]:
    yield case("donut", [pen.arc(500, 1, 0.05), pen.blob(500, (0, 0), 0.17)])
    yield case("disc-in-ring", [pen.disc(800, 1), pen.disc(1500, 2, hole=1.35)])
    eyes = [pen.blob(250, (x, 0.6), 0.08) for x in (-0.7, 0.7)]
    yield case("smile", [pen.arc(250, 2, 0.02), *eyes, pen.arc(250, 1.2, 0.03, 1.2 * pi, 1.8 * pi)])
    caps = [pen.disc(400, 1.9, hole=1.1, start=start * pi, stop=(start + 0.6) * pi) for start in (0.2, 1.2)]
    yield case("caps", [*caps, pen.disc(200, 0.5)])
    yield case("discs", pen.discs())
    yield case("discs-noise", pen.discs(), pen.box(30, (0, 3.18), (0.8, 3.22)), pen.box(150, (-3, -2.5), (4, 4)))
    yield case("dumbbell", [pen.disc(400, 1, (x, 0)) for x in (0, 3)], pen.box(25, (1, -0.05), (2, 0.05)))
    yield case("letters", pen.letters())
    yield case("letters-noise", pen.letters(), pen.box(400, (-1, -1), (12, 7)))
    yield case("moons-noise", pen.moons(400, 0.06), pen.box(200, (-1.5, -1), (2.5, 1.5)))
    yield case("bars", [pen.box(n, (0, y), (8, y + 0.5)) for n, y in ((400, 0), (150, 1.3), (600, 2.6))])
    yield case(
        "densities", [pen.box(500, (0, 0), (1, 1)), pen.box(120, (1.6, -1), (4.6, 2)), pen.blob(200, (0.5, 2), 0.12)]
    )
    square = [pen.blob(130, center) for center in product((15, 20), (-2.5, 2.5))]
    yield case("mixed", [*(pen.spiral(400, phase, 0.1, 1.3) for phase in (0, pi)), *square])
    yield case("shells", [pen.shell(500, 1), pen.shell(1000, 2)])
    yield case("one-u", [pen.u()])


def shapes(seed: int = 0) -> Iterator[Case]:
    pen = Pen(seed)
    for kind in (curves, clouds, solids):
        yield from kind(pen)
