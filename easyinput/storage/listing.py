"""The objects that a URL, a folder or a glob names, by the rules of local paths."""

from __future__ import annotations

import contextlib
import fnmatch
import posixpath
import re
from collections.abc import Iterator, Sequence

from easyinput.errors import nearest_name
from easyinput.storage.retries import DeniedError, StoreError
from easyinput.storage.schemes import store_of
from easyinput.storage.store import Children, StoredObject
from easyinput.storage.urls import as_folder, folder_of, is_hidden, is_web, shown

_WILDCARD = re.compile(r"[*?[]")

_Match = tuple[str, StoredObject | None]


def find_objects(pattern: str) -> list[StoredObject]:
    """The objects that a URL, folder or glob names, sorted by name. Folders and globs skip hidden ones."""
    store = store_of(pattern)
    stored = None
    denial = None
    try:
        stored = store.look_up(pattern)
    except DeniedError as error:
        # Rights are often given for what lies under a folder, and not for the folder's own name.
        denial = error
    # Some tools mark a folder by an empty object of its name.
    if stored and stored.size:
        return [stored]
    found: list[StoredObject] = []
    if not is_web(pattern):
        try:
            found = list(Tree(pattern).files(as_folder(pattern)))
        except DeniedError as error:
            # Only a glob, or an empty object with a file's name, can do without this listing.
            can_do_without = posixpath.splitext(pattern)[1] if stored else _WILDCARD.search(pattern)
            if not can_do_without:
                raise denial or error from None
        if not found and not stored and _WILDCARD.search(pattern):
            found = _globbed(pattern)
    if denial and not found:
        raise denial
    return found or ([stored] if stored else [])


def why_nothing(pattern: str) -> str | None:
    """Advice for a URL that matches no object, or None if it is a folder that has only hidden ones."""
    if not is_web(pattern) and not _WILDCARD.search(pattern):
        with contextlib.suppress(StoreError):
            store = store_of(pattern)
            folder = as_folder(folder_of(pattern.rstrip("/")))
            if store.children(as_folder(pattern)):
                return None
            neighbours = {} if folder.endswith("://") else store.children(folder)
            if nearest := nearest_name(pattern[len(folder) :], neighbours):
                return f"Did you mean {shown(folder + nearest)}?"
    return "Check the URL."


def _globbed(pattern: str) -> list[StoredObject]:
    scheme, _, rest = pattern.partition("://")
    root, *parts = rest.split("/")
    tree = Tree(pattern)
    found: list[StoredObject] = []
    matches = dict(tree.matches(f"{scheme}://{root}/", parts)) if parts else {}
    for url in sorted(matches, key=lambda url: url if pattern.endswith("/") else url.removesuffix("/")):
        if is_hidden(pattern) or pattern.endswith("/") or not is_hidden(url.removesuffix("/")):
            stored = matches[url]
            found += [stored] if stored else tree.files(url)
    return found


class Tree:
    """Walks a store's folders, and keeps listings so as to make few requests."""

    def __init__(self, url: str) -> None:
        self._store = store_of(url)
        self._known: dict[str, Children] = {}
        self._seen_folders: set[str] = set()

    def files(self, folder: str, with_hidden: bool = False) -> Iterator[StoredObject]:
        self._list_all(folder)
        for name, stored in self._children(folder):
            if with_hidden or not is_hidden(name.removesuffix("/")):
                yield from [stored] if stored else self.files(folder + name, with_hidden)

    def matches(self, folder: str, parts: Sequence[str]) -> Iterator[_Match]:
        """As `glob.glob(recursive=True)`, whose wildcards match no name that starts with a dot."""
        part, *rest = parts
        if not part:
            yield from self.matches(folder, rest) if rest else [(folder, None)]
        elif part == "**":
            self._list_all(folder)
            yield from self.matches(folder, rest) if rest else [(folder, None)]
            for name, stored in self._children(folder):
                if not name.startswith(".") and (not stored or not rest):
                    yield from [(folder + name, stored)] if stored else self.matches(folder + name, parts)
        elif rest and not _WILDCARD.search(part):
            yield from self.matches(f"{folder}{part}/", rest)
        else:
            for name, stored in self._children(folder, _WILDCARD.split(part)[0]):
                bare = name.removesuffix("/")
                if fnmatch.fnmatchcase(bare, part) and (part.startswith(".") or not name.startswith(".")):
                    if not rest:
                        yield folder + name, stored
                    elif not stored:
                        yield from self.matches(folder + name, rest)

    def _children(self, folder: str, prefix: str = "") -> list[_Match]:
        if (children := self._known.get(folder)) is None:
            children = self._store.children(folder, prefix, must_exist=folder in self._seen_folders)
            self._seen_folders.update(folder + name for name, stored in children.items() if not stored)
        return sorted(children.items(), key=lambda child: child[0].removesuffix("/"))

    def _list_all(self, folder: str) -> None:
        objects = None if folder in self._known else self._store.everything_under(folder)
        if objects is None:
            return
        self._known[folder] = {}
        for stored in objects:
            *parents, name = stored.url[len(folder) :].split("/")
            at = folder
            for parent in parents:
                self._known[at][f"{parent}/"] = None
                at = f"{at}{parent}/"
                self._known.setdefault(at, {})
            self._known[at][name] = stored
