"""Classes that register themselves by subclassing, so that a config can name them."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from abc import ABCMeta
from typing import Any

from easyinput.errors import ConfigError, suggestion


class RegistryMeta(ABCMeta):
    """A metaclass under which every subclass enters its family's registry by name.

    The first class of a family holds the registry. A later class replaces an earlier one of the same name, so
    that a notebook cell can be run twice.
    """

    _registered: dict[str, Any]
    _family: str

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if not hasattr(cls, "_registered"):
            cls._registered = {}
            cls._family = name
        elif not name.startswith("_"):
            for alias in (name, *namespace.get("_aliases", ())):
                cls._registered[alias] = cls

    def create_class(cls, name: str) -> Any:
        """The subclass registered under `name`."""
        if name not in cls._registered:
            raise ConfigError(
                f'no {cls._family} class "{name}" is registered. {suggestion(name, cls._registered)}'
                " A class of your own must be imported first: pass its module to --plugin."
            )
        return cls._registered[name]

    def is_registered(cls, name: str) -> bool:
        return name in cls._registered

    def registered_classes(cls) -> list[Any]:
        return list(dict.fromkeys(cls._registered.values()))


def import_modules(package: str) -> None:
    """Import every module of a package, so that a new class needs only its own file.

    Those whose name starts with an underscore are left until they are needed.
    """
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{package}.{module.name}")
