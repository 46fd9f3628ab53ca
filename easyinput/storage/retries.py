"""Asking a store again, for a bounded time."""

from __future__ import annotations

import contextlib
import math
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from easyinput.errors import ConfigError, DataError, EasyInputError
from easyinput.storage.urls import secrets_of, shown, without_secrets

T = TypeVar("T")

PATIENCE_VARIABLE = "EASYINPUT_RETRY_SECONDS"
_PATIENCE_SECONDS = 20.0
_FIRST_WAIT_FRACTION = 1 / 200
_LONGEST_WAIT_SECONDS = 4.0
_PASSING_STATUSES = (408, 409, 429)
_STATUS_ATTRIBUTES = ("status", "status_code", "code")
_LASTING = (IsADirectoryError, NotADirectoryError, NotImplementedError, TypeError, ValueError)
# These errors are known by name, since their packages may not be installed.
_LASTING_NAMES = ("ParamValidationError", "ProfileNotFound", "ConfigParseError")
_CREDENTIAL_NAMES = ("NoCredentialsError", "PartialCredentialsError", "ClientAuthenticationError")


class StoreError(DataError):
    """A store could not do what was asked."""


class AbsentError(StoreError):
    """There is no such object, or no such bucket."""


class DeniedError(StoreError):
    """Access was refused. A store that may not be listed also answers so about an absent object."""


def retried(url: str, done: str, request: Callable[[], T]) -> T:
    """The result of `request`, which is repeated for a while after a fault that may pass.

    `done` completes the error's words "cannot be", as in "read" or "listed".
    """
    patience = _patience()
    first_failure = math.inf
    attempts = 0
    wait = patience * _FIRST_WAIT_FRACTION
    while True:
        try:
            return request()
        except EasyInputError:
            raise
        except Exception as error:
            attempts += 1
            first_failure = min(first_failure, time.monotonic())
            problem = f"{shown(url)}: cannot be {done}: {_reason(error, url)}."
            if lasting := _lasting_fault(error, problem):
                raise lasting from None
        left = first_failure + patience - time.monotonic()
        # Threads that read ahead must not hold up a process that is ending.
        if left <= 0 or not threading.main_thread().is_alive():
            raise StoreError(
                f"{problem} The store failed {attempts} times in {patience:g} s."
                f" Check that it is up, or raise {PATIENCE_VARIABLE}."
            )
        # Jitter keeps workers apart. It has its own generator, since the user may have seeded the global one.
        jitter = random.SystemRandom().uniform(0.5, 1)
        time.sleep(min(min(wait, _LONGEST_WAIT_SECONDS) * jitter, left))
        wait *= 2


def _patience() -> float:
    text = os.environ.get(PATIENCE_VARIABLE) or str(_PATIENCE_SECONDS)
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ConfigError(f'{PATIENCE_VARIABLE} is "{text}". Give a number of seconds, from 0 up.')


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error, wherever botocore, aiohttp, gcsfs or Azure's client keeps it."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        metadata = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        for status in (metadata.get("HTTPStatusCode"), *map(vars(cause).get, _STATUS_ATTRIBUTES)):
            if isinstance(status, int) and status:
                return status
        # gcsfs tells a 403 by this word alone.
        if type(cause) is OSError and str(cause).startswith("Forbidden"):
            return 403
    return None


def _lasting_fault(error: Exception, problem: str) -> StoreError | None:
    """The error to raise for a fault that no retry would mend, or else None."""
    status = status_of(error)
    kind = type(error).__name__
    if isinstance(error, TimeoutError) or (status and (status >= 500 or status in _PASSING_STATUSES)):
        return None
    if status in (401, 403) or isinstance(error, PermissionError) or kind in _CREDENTIAL_NAMES:
        return DeniedError(f"{problem} Check the credentials, and what they are allowed to do.")
    if status == 404 or isinstance(error, FileNotFoundError):
        return AbsentError(f"{problem} Check the URL.")
    if (status and status >= 300) or isinstance(error, _LASTING) or kind in _LASTING_NAMES:
        return StoreError(f"{problem} Check the URL and the store's settings.")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _reason(error: Exception, url: str) -> str:
    words = " ".join(str(getattr(error, "strerror", None) or error).split())
    if not words:
        return "it does not answer" if "Timeout" in type(error).__name__ else type(error).__name__
    words = without_secrets(words)
    for secret in secrets_of(url):
        words = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", words)
    return words[:200].rstrip(".")
