"""Writes a small click log and a config that uses every feature kind.

usage: python samples/demo/generate.py DIR
"""

from __future__ import annotations

import argparse
import csv
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROWS = {"train": 12_000, "eval": 3_000}
USERS = 200
ITEMS = 150
CATEGORIES = ["books", "games", "garden", "music", "sport", "tools"]
DEVICES = ["phone", "tablet", "desktop"]
HEADER = "clicked,user,item,category,device,price,list_price,taste,interests,history,offers,is_member"


class Shop:
    """Users and items with hidden traits, on which clicks depend."""

    def __init__(self, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.eagerness = random.normal(0, 0.6, USERS)
        self.favourite = random.integers(len(CATEGORIES), size=USERS)
        self.appeal = random.normal(0, 0.9, ITEMS)
        self.category = random.integers(len(CATEGORIES), size=ITEMS)
        self.list_price = random.uniform(5, 200, ITEMS).round(2)

    def impressions(self, count: int) -> Iterator[list[object]]:
        random = self.random
        for _ in range(count):
            user = random.integers(USERS)
            item = random.integers(ITEMS)
            category = self.category[item]
            device = random.integers(len(DEVICES))
            discount = random.choice([0, 0, 0.1, 0.3, 0.5])
            is_member = random.random() < 0.3
            taste = random.normal(size=3)
            offers = {name: random.choice(["coupon", "bundle"]) for name in random.choice(CATEGORIES, 2)}
            logit = (
                self.eagerness[user]
                + self.appeal[item]
                + 1.5 * (category == self.favourite[user])
                + 3.0 * discount
                + 0.7 * taste[0]
                + 0.8 * is_member
                + 1.0 * (offers.get(CATEGORIES[category]) == "coupon")
                + 0.3 * device
                - 2.4
            )
            yield [
                int(random.random() < 1 / (1 + np.exp(-logit))),
                f"u{user}",
                item,
                CATEGORIES[category],
                DEVICES[device],
                f"{self.list_price[item] * (1 - discount):.2f}",
                f"{self.list_price[item]:.2f}",
                "|".join(f"{value:.3f}" for value in taste),
                f"{CATEGORIES[self.favourite[user]]}:1|{random.choice(CATEGORIES)}:0.2",
                "|".join(map(str, random.integers(ITEMS, size=random.integers(6)))),
                "|".join(f"{name}:{offer}" for name, offer in offers.items()),
                int(is_member),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets demo.config, train.csv and eval.csv")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    shop = Shop(seed=7)
    for name, count in ROWS.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([HEADER.split(","), *shop.impressions(count)])
    paths = {"train_input_path": "train.csv", "eval_input_path": "eval.csv", "model_dir": "model"}
    with (folder / "demo.config").open("w", encoding="utf-8") as config:
        for option, name in paths.items():
            config.write(f"{option}: {json.dumps(str(folder / name), ensure_ascii=False)}\n")
        with Path(__file__).with_name("template.config").open(encoding="utf-8") as template:
            shutil.copyfileobj(template, config)
    print(f"Wrote demo.config, train.csv and eval.csv to {folder}")


if __name__ == "__main__":
    main()
