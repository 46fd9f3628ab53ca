"""Makes up ratings, users and movies in the form of MovieLens 100K's u.data, u.user and u.item.

usage: python samples/movielens/generate.py DIR

No value comes from MovieLens. If DIR has those files already, they are left as they are.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

USERS = 150
MOVIES = 120
GENRES = 19
OCCUPATIONS = ["artist", "doctor", "engineer", "student", "writer"]
FIRST_SECOND = 874_713_600  # 1997-09-20
SECONDS = 215 * 86_400
SITTINGS = 4
RATINGS_PER_SITTING = 10

Row = Iterable[object]


class Site:
    """Users and movies with hidden traits, on which ratings depend."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.age = self.random.integers(15, 70, USERS)
        self.kindness = self.random.normal(0, 0.6, USERS)
        self.quality = self.random.normal(0, 0.8, MOVIES)
        self.genres = (self.random.random((MOVIES, GENRES)) < 0.15).astype(int)

    def users(self) -> Iterator[Row]:
        random = self.random
        for user, age in enumerate(self.age, 1):
            yield (
                user,
                age,
                random.choice(["F", "M"]),
                random.choice(OCCUPATIONS),
                f"{random.integers(10**5):05}",
            )

    def movies(self) -> Iterator[Row]:
        for movie, genres in enumerate(self.genres, 1):
            year = self.random.integers(1950, 1998)
            yield (
                movie,
                f"Cinéma {movie} ({year})",
                f"01-Jan-{year}",
                "",
                f"http://example.com/{movie}",
                *genres,
            )

    def ratings(self) -> list[Row]:
        """In random order. As on the real site, a user often rates several movies in one second."""
        random = self.random
        rows: list[Row] = []
        for user in range(USERS):
            movies = random.choice(MOVIES, SITTINGS * RATINGS_PER_SITTING, replace=False)
            starts = np.repeat(FIRST_SECOND + random.integers(SECONDS, size=SITTINGS), RATINGS_PER_SITTING)
            times = starts + 30 * random.integers(RATINGS_PER_SITTING, size=len(movies))
            taste = self.genres[movies, 1] * (40 - self.age[user]) / 20
            liking = self.quality[movies] + self.kindness[user] + taste + random.normal(0, 0.6, len(movies))
            stars = np.clip(np.round(3.5 + liking), 1, 5).astype(int)
            rows += [(user + 1, *row) for row in zip(movies + 1, stars, times, strict=True)]
        return [rows[at] for at in random.permutation(len(rows))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets the three files")
    folder = parser.parse_args().folder
    site = Site(seed=7)
    files = {"u.data": ("\t", site.ratings()), "u.user": ("|", site.users()), "u.item": ("|", site.movies())}
    if present := [name for name in files if (folder / name).exists()]:
        print(f"Wrote nothing, since {folder} has {', '.join(present)}")
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, (separator, rows) in files.items():
        lines = (separator.join(map(str, row)) + "\n" for row in rows)
        (folder / name).write_bytes("".join(lines).encode("latin-1"))
    print(f"Wrote made-up {', '.join(files)} to {folder}")


if __name__ == "__main__":
    main()
