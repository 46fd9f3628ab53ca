"""S3 and the stores that speak its protocol.

Requests go through s3fs one by one. So each page of a listing is retried alone, and each range is checked
against the version that the answer itself names.
"""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import fsspec.asyn
import fsspec.config
import s3fs

from easyinput.errors import ConfigError
from easyinput.storage.retries import retried
from easyinput.storage.store import Children, ReplacedError, Store, StoredObject, seconds_for
from easyinput.storage.urls import shown

_CONNECTIONS = 64
# s3fs sends a larger file in parts, and holds those under way in memory.
_ONE_PART_BYTES = 100 << 20
_PARTS_AT_ONCE = 4
_ATTEMPTS_PER_PART = 4


class S3Store(Store):
    """A store that speaks S3, through single requests of s3fs's client."""

    def children(self, folder: str, prefix: str = "", must_exist: bool = False) -> Children:
        children: Children = {}
        skip = len(_bucket_and_key(folder)[1])
        for page in _pages(folder, prefix, Delimiter="/"):
            children |= {entry["Prefix"][skip:]: None for entry in page.get("CommonPrefixes", ())}
            children |= {stored.url[len(folder) :]: stored for stored in _objects(folder, page)}
        return children

    def everything_under(self, folder: str) -> list[StoredObject]:
        return [stored for page in _pages(folder, "") for stored in _objects(folder, page)]

    def _info(self, url: str) -> Mapping[str, Any]:
        bucket, key = _bucket_and_key(url)
        if not key:
            return {"type": "directory"}
        head = _call("head_object", Bucket=bucket, Key=key)
        return {"type": "file", "size": head["ContentLength"], "ETag": head.get("ETag")}

    def _range(self, stored: StoredObject, start: int, stop: int) -> bytes:
        bucket, key = _bucket_and_key(stored.url)
        answer = _call("get_object", Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
        content = fsspec.asyn.sync(
            _system().loop, _content, answer["Body"], timeout=seconds_for(stop - start)
        )
        size = answer.get("ContentRange", "").partition("/")[2]
        info = {"size": size if size.isdecimal() else stored.size, "ETag": answer.get("ETag")}
        if not stored.is_version(StoredObject.described(stored.url, info)):
            raise ReplacedError(stored.url)
        return content

    def _put(self, source: Path, url: str) -> None:
        size = source.stat().st_size
        _system(1 if size < _ONE_PART_BYTES else _ATTEMPTS_PER_PART).put_file(
            str(source),
            "/".join(_bucket_and_key(url)),
            max_concurrency=_PARTS_AT_ONCE,
            timeout=seconds_for(size),
        )

    def _remove(self, url: str) -> None:
        bucket, key = _bucket_and_key(url)
        _call("delete_object", Bucket=bucket, Key=key)


async def _content(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


def _bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.partition("://")[2].partition("/")
    if not bucket or ":" in bucket or "@" in bucket:
        raise ConfigError(
            f"{shown(url)}: an S3 URL is s3://BUCKET/KEY. Keys go in AWS_ACCESS_KEY_ID and"
            " AWS_SECRET_ACCESS_KEY, and another server in AWS_ENDPOINT_URL."
        )
    return bucket, key


def _pages(folder: str, prefix: str, **options: str) -> Iterator[Mapping[str, Any]]:
    bucket, key = _bucket_and_key(folder)

    def request() -> Mapping[str, Any]:
        page = _call("list_objects_v2", Bucket=bucket, Prefix=key + prefix, **options)
        # botocore takes an empty body for a page without objects.
        if "IsTruncated" not in page:
            raise OSError("the listing is cut short")
        return page

    while True:
        page = retried(folder, "listed", request)
        yield page
        if not page["IsTruncated"]:
            return
        options["ContinuationToken"] = page["NextContinuationToken"]


def _objects(folder: str, page: Mapping[str, Any]) -> Iterator[StoredObject]:
    skip = len(_bucket_and_key(folder)[1])
    for entry in page.get("Contents", ()):
        # Consoles make an empty object to stand for a folder.
        if not entry["Key"].endswith("/"):
            info = {"size": entry["Size"], "ETag": entry.get("ETag")}
            yield StoredObject.described(folder + entry["Key"][skip:], info)


def _call(method: str, **parameters: str) -> Mapping[str, Any]:
    return _system().call_s3(method, timeout=seconds_for(0), **parameters)


def _system(attempts: int = 1) -> Any:
    """The s3fs file system for the current settings. It reads them once, so new ones get a new system."""
    variables = {name: os.environ[name] for name in os.environ if name.startswith("AWS_")}
    settings = json.dumps([os.getpid(), variables, fsspec.config.conf], default=id)
    return _system_for(settings, attempts)


@functools.lru_cache(maxsize=8)
def _system_for(settings: str, attempts: int) -> Any:
    users = fsspec.config.apply_config(s3fs.S3FileSystem, {}).get("config_kwargs", {})
    # Retries of botocore and s3fs would multiply ours.
    config = {"max_pool_connections": _CONNECTIONS, **users, "retries": {"total_max_attempts": attempts}}
    system = s3fs.S3FileSystem(config_kwargs=config, skip_instance_cache=True)
    system.retries = 1
    return system
