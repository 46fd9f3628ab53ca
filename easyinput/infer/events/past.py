"""The histories, counts and gaps that a first config asks `prepare` for, and their features."""

from __future__ import annotations

from collections.abc import Collection

from easyinput.config.time_units import DAY
from easyinput.infer.column import Draft, OptionTexts, Setting, block, number
from easyinput.infer.labels import Target
from easyinput.infer.numeric import LOG, RAW
from easyinput.infer.quoting import as_name, quoted
from easyinput.infer.time_column import TimeColumn

_LONGEST_HISTORY = 50
_WINDOWS = {"week": 7 * DAY, "day": DAY, "hour": 3600}
_WINDOWS_IN_A_LOG = 8
# A gap is above 0, so the first bucket holds the missing ones alone.
_GAP_BUCKETS = f"[1e-9, 10, 60, 600, 3600, {DAY}, {7 * DAY}]"
# A rate starts as if the key had had this many average events.
_PRIOR_EVENTS = 5


class Past:
    """The entries of `event_log`, and a draft for each field that they make."""

    def __init__(self, user: Draft, item: Draft, some_items: Collection[str], taken: Collection[str]) -> None:
        """`some_items` is a sample of the item's values. `taken` has the names of the other fields."""
        self._keys = {"user": user.name, "item": item.name}
        self._item = item
        self._item_ids = dict(item.features[""])
        # A client joins a history with the separator, so no item may hold it.
        separator = next((mark for mark in "|,;" if mark not in "".join(some_items)), "\x1f")
        if separator != "|":
            self._item_ids["separator"] = quoted(separator)
        self._taken = {name.casefold() for name in taken}
        self.settings: list[Setting] = []
        self.drafts: list[Draft] = []
        self.user_fields: list[str] = []

    def add_history(self, target: Target | None) -> None:
        """With a label, the items that the user liked tell more than all that were shown."""
        liked = target.liked if target else None
        name = self.free_name("liked" if liked else "seen", f"_{self._item.name}")
        field = f"{name}_{self._item.name}"
        options = {"of": quoted(self._item.name), "last": str(_LONGEST_HISTORY)}
        self._entry(
            "histories", name, "user", options | ({"where": quoted(liked.where)} if liked else {}), field
        )
        # In one table with the item, a history can be compared with it.
        shared = {"embedding_name": '"item"'}
        self._item.features[""] |= shared
        feature = {"feature_type": "SequenceFeature"} | self._item_ids | {"combiner": '"mean"'} | shared
        role = f"the user's last {_LONGEST_HISTORY} items" + (f" with {liked.where}" if liked else "")
        self.drafts.append(Draft(field, role, features={"": feature}, fit=self._item.fit))

    def add_count(self, owner: str, target: Target | None) -> None:
        """The number of earlier events and, with a label, the share of them that were liked."""
        events = self.free_name(f"{owner}_events")
        self._entry("counts", events, owner, {})
        self.drafts.append(
            Draft(events, f"the number of the {owner}'s earlier events", features={"": RAW | LOG})
        )
        if not target or not target.liked:
            return
        likes = self.free_name(f"{owner}_likes")
        self._entry("counts", likes, owner, {"where": quoted(target.liked.where)})
        rate = self.free_name(f"{owner}_rate")
        prior = number(_PRIOR_EVENTS * target.liked.share, 3)
        feature = {
            "input_names": f"[{quoted(likes)}, {quoted(events)}]",
            "feature_name": quoted(rate),
            "feature_type": "ExprFeature",
            "expression": quoted(f"({as_name(likes)} + {prior}) / ({as_name(events)} + {_PRIOR_EVENTS})"),
        }
        role = f"the share of those with {target.liked.where}, near the log's own share while they are few"
        self.drafts.append(Draft(rate, role, features={"": feature}))

    def add_trend(self, clock: TimeColumn) -> None:
        """The item's events in the longest window of which the log holds several."""
        for word, seconds in _WINDOWS.items():
            if clock.seconds >= _WINDOWS_IN_A_LOG * seconds:
                name = self.free_name(f"item_last_{word}")
                self._entry("counts", name, "item", {"window_seconds": str(seconds)})
                role = f"the number of the item's events in the last {word}"
                self.drafts.append(Draft(name, role, features={"": RAW | LOG}))
                return

    def add_gap(self) -> None:
        name = self.free_name("user_gap")
        self._entry("gaps", name, "user", {})
        feature = RAW | {"boundaries": _GAP_BUCKETS}
        self.drafts.append(Draft(name, "the seconds since the user's last event", features={"": feature}))

    def free_name(self, name: str, ending: str = "") -> str:
        """A name that, with the ending, no field has yet."""
        while (name + ending).casefold() in self._taken:
            name += "_"
        self._taken.add((name + ending).casefold())
        return name

    def _entry(self, kind: str, name: str, owner: str, options: OptionTexts, field: str = "") -> None:
        """`field` is what it makes, if that has another name than the entry."""
        if owner == "user":
            self.user_fields.append(field or name)
        self.settings.append(
            Setting(block(kind, {"name": quoted(name), "by": quoted(self._keys[owner])} | options))
        )
