"""The store that a URL names, or what to install for it."""

from __future__ import annotations

from easyinput.errors import ConfigError, nearest_name
from easyinput.storage.store import Store
from easyinput.storage.urls import is_chained, is_masked, is_web, scheme_of, shown
from easyinput.storage.web import WebStore

_S3_SCHEMES = ("s3", "s3a")


def store_of(url: str) -> Store:
    scheme = scheme_of(url)
    if is_chained(url):
        raise ConfigError(f"{shown(url)}: chained URLs are not read. Give the part after the last ::.")
    if is_masked(url):
        raise ConfigError(
            f"{shown(url)}: the config has *** in place of this URL's password or query. Fill that in, or"
            " pass the whole URL with a flag such as --train_input_path. Keep any #random= ending."
        )
    if scheme == "oss":
        raise ConfigError(
            f"{shown(url)}: oss:// is not read, since ossfs lists a folder that it may not read as empty."
            " Write s3://, and set AWS_ENDPOINT_URL to the bucket's S3 endpoint."
        )
    try:
        if scheme in _S3_SCHEMES:
            from easyinput.storage.s3 import S3Store

            return S3Store()
        import fsspec
    except ImportError as error:
        extra = "s3" if scheme in _S3_SCHEMES else "remote"
        raise ConfigError(
            f"{shown(url)}: {scheme}:// needs the package {error.name}."
            f" Install the extra: `pip install '.[{extra}]'` in easyinput's source folder."
        ) from None
    if scheme not in fsspec.registry and scheme not in (known := fsspec.available_protocols()):
        nearest = nearest_name(scheme, known)
        fix = f"Did you mean {nearest}://?" if nearest else "Install an fsspec package for it."
        raise ConfigError(f"{shown(url)}: no installed package reads {scheme}://. {fix}")
    return WebStore() if is_web(url) else Store()
