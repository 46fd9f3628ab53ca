"""A task's address, as `host:port`."""

from __future__ import annotations

import re

from easyinput.errors import ConfigError

_ADDRESS = re.compile(
    r"(?:grpc://)?(?:\[([0-9A-Fa-f:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?)):([0-9]{1,5})", re.ASCII
)
_LAST_PORT = 65535


def split_address(address: str) -> tuple[str, int]:
    """The host and the port. TensorFlow's own spelling, with `grpc://` in front, is taken too."""
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match[3]) <= _LAST_PORT:
        raise ConfigError(f'"{address}" is not an address. Write host:port, as in "localhost:5050".')
    return match[1] or match[2], int(match[3])
