"""Single files on a web server, such as those behind signed links."""

from __future__ import annotations

import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from easyinput.errors import ConfigError
from easyinput.storage.retries import StoreError
from easyinput.storage.store import Children, Store, StoredObject, seconds_for
from easyinput.storage.urls import scheme_of, shown

_LARGEST_WITHOUT_RANGES = 8 << 20


class WebStore(Store):
    """A read-only store for http(s) links. Each is sent as given, since a signature covers its spelling."""

    def children(self, folder: str, prefix: str = "", must_exist: bool = False) -> Children:
        raise ConfigError(
            f"{shown(folder)}: a web server has no folders. Use the store's own URL, as in s3://."
        )

    def _system(self, url: str, **options: Any) -> tuple[Any, str]:
        import fsspec

        scheme = scheme_of(url)
        users = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get("https", {})
        # A redirect often leads to a signed link too.
        client = {**users.get("client_kwargs", {}), "requote_redirect_url": False}
        system, _ = super()._system(f"{scheme}://", encoded=True, client_kwargs=client)
        # Only what cannot be sent at all is escaped, such as a space.
        return system, quote(scheme + url[len(scheme) :], safe=string.punctuation)

    def _info(self, url: str) -> Mapping[str, Any]:
        try:
            return super()._info(url)
        except FileNotFoundError as error:
            # fsspec turns every failure into a FileNotFoundError.
            raise (error.__cause__ or error) from None

    def _unchecked_range(self, stored: StoredObject, start: int, stop: int) -> bytes:
        system, url = self._system(stored.url)
        # A range of a body that the server compresses would count other bytes.
        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        content = system.cat_file(
            url, start=start, end=stop, headers=headers, timeout=seconds_for(stop - start)
        )
        if not stop - start < len(content) == stored.size:
            return content
        if stored.size > _LARGEST_WITHOUT_RANGES:
            raise StoreError(f"{shown(stored.url)}: the server ignores ranges. Download the file first.")
        return content[start:stop]

    def _put(self, source: Path, url: str) -> None:
        raise ConfigError(
            f"{shown(url)}: a web server is only read from. Use the store's own URL, as in s3://."
        )
