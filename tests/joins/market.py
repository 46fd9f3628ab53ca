"""A random log with four tables, and what a plain loop makes of them."""

import json
import random

from tests.support import write_config, write_file

WORDS = ["none", "jazz", "pop", "rock", "folk"]
VOCABULARY = " ".join(f'vocab_list: "{word}"' for word in WORDS) + " allow_no_match: true"
FIELDS = "y:INT64 user:STRING item:INT64 ts:INT64 seen:INT64"
FEATURES = [
    f"Tag(genres) {VOCABULARY}",
    "Id(brand) num_buckets: 9",
    "Raw(rank)",
    "Raw(price)",
    "Raw(visits)",
    'Expr(price,rank) feature_name: "sum" expression: "price + rank"',
    "Id(is_unranked) num_buckets: 2",
    "Sequence(seen) hash_bucket_size: 1",
    "Sequence(seen_brand) num_buckets: 9 max_seq_len: 3 truncate: KEEP_LAST",
    f"Tag(seen_genres) {VOCABULARY}",
]
_FORMATS = {
    "csv": "input_type: CSVInput with_header: true",
    "json": "input_type: JSONInput",
    "parquet": "input_type: ParquetInput",
}


def table(fields, options=""):
    """A `table` block, with fields as `support.config_text` takes them."""
    blocks = []
    for field in fields.split():
        declared, _, default = field.partition("=")
        name, kind = declared.split(":")
        default = f'default_val: "{default}"' if default else ""
        blocks.append(f'input_fields {{ input_name: "{name}" input_type: {kind} {default} }}')
    return f"table {{ {options} {' '.join(blocks)} }}"


def write_rows(path, kind, rows):
    def cell(value):
        return "|".join(map(cell, value)) if isinstance(value, list) else "" if value is None else str(value)

    if kind == "parquet":
        write_file(path, {"parquet": {name: [row[name] for row in rows] for name in rows[0]}})
    elif kind == "json":
        write_file(path, "".join(json.dumps(row) + "\n" for row in rows))
    else:
        write_file(
            path, "".join(",".join(map(cell, line)) + "\n" for line in [rows[0], *map(dict.values, rows)])
        )


class Market:
    """Items by an integer, their brands by a joined field, prices as of a time, and visits by two fields."""

    def __init__(self, seed, rows=60):
        draw = self._draw = random.Random(seed)
        # Consecutive, with gaps, and far apart: each has an index of its own.
        spread = [range(-3, 17), range(-20, 40, 3), [0, 2**63 - 1, -(2**63), *range(5, 10**12, 10**11)]]
        ids = list(spread[seed % 3])
        known = [0, *draw.sample([each for each in ids if each], len(ids) - 1 - 3 * (seed % 3))]
        users = ["a", "b", "ab", "a b", "é", "u" * 70]
        self.items = {
            item: {
                "genres": draw.sample(WORDS[1:], draw.randrange(3)),
                "brand": self._or_none(draw.randrange(6)),
            }
            for item in known
        }
        self.ranks = {brand: self._or_none(draw.randrange(1, 9) / 2) for brand in (0, 1, 2, 4, 8)}
        self.prices = {(draw.choice(ids), draw.randrange(10)): draw.randrange(1, 99) / 4 for _ in range(60)}
        self.visits = {(draw.choice(users), draw.choice(ids)): draw.randrange(1, 9) for _ in range(50)}
        self.rows = [
            {
                "y": 1,
                "user": self._or_none(draw.choice([*users, "new"])),
                "item": self._or_none(draw.choice([*ids, 999])),
                "ts": self._or_none(draw.randrange(11)),
                "seen": [draw.choice([*ids, 999]) for _ in range(draw.randrange(6))],
            }
            for _ in range(rows)
        ]

    def config(self, folder, options="", top=""):
        def written(name, rows):
            kind = self._draw.choice(list(_FORMATS))
            write_rows(folder / name, kind, rows)
            return _FORMATS[kind]

        items = table(
            "id:INT64 genres:STRING=none brand:INT64=8",
            written("items", [{"id": item, **entry} for item, entry in self.items.items()]),
        )
        brands = [{"brand": brand, "rank": rank} for brand, rank in self.ranks.items()]
        prices = [
            {"item": item, "since": since, "price": each} for (item, since), each in self.prices.items()
        ]
        visits = [
            {"user": user, "item": item, "visits": count} for (user, item), count in self.visits.items()
        ]
        joins = f"""
            joins {{ path: "items" key: "item" table_key: "id" {items} }}
            joins {{ path: "items" key: "seen" table_key: "id" prefix: "seen_" {items} }}
            joins {{ path: "brands" key: "brand"
                {table("brand:INT64 rank:FLOAT", written("brands", brands))} }}
            joins {{ path: "prices" key: "item" time: "ts" table_time: "since"
                {table("item:INT64 since:INT64 price:DOUBLE=0.5", written("prices", prices))} }}
            joins {{ path: "visits" key: ["user", "item"]
                {table("user:STRING item:INT64 visits:INT32", written("visits", visits))} }}
            derived_fields {{ name: "is_unranked" expression: "is_missing(rank)" }}
            batch_size: 100 {written("rows", self.rows)} {options}"""
        return write_config(folder, FIELDS, FEATURES, options=joins, top=top, path="rows")

    def expected(self, rows=None, latest=False):
        features = [self._features(row, latest) for row in rows or self.rows]
        return {key: [each[key] for each in features] for key in features[0]}

    def _features(self, row, latest):
        def genres(item):
            return [WORDS.index(word) for word in self.items.get(item, {}).get("genres") or ["none"]]

        def brand(item):
            found = self.items.get(item, {}).get("brand")
            return 8 if found is None else found

        time = 99 if latest else -1 if row["ts"] is None else row["ts"]
        begun = sorted(key for key in self.prices if key[0] == row["item"] and key[1] <= time)
        price = self.prices[begun[-1]] if begun else 0.5
        rank = self.ranks.get(brand(row["item"]))
        return {
            "genres": genres(row["item"]),
            "brand": brand(row["item"]),
            "rank": rank or 0,
            "price": price,
            "visits": self.visits.get((row["user"], row["item"]), 0),
            "sum": price + (rank or 0),
            "is_unranked": int(rank is None),
            "seen": [0] * len(row["seen"]),
            "seen_brand": [brand(item) for item in row["seen"]][-3:],
            "seen_genres": [genre for item in row["seen"] for genre in genres(item)],
        }

    def _or_none(self, value):
        return None if self._draw.random() < 0.12 else value
