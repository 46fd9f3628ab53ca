"""The tasks that TF_CONFIG names, and how they train. No TensorFlow here, so mistakes show at once."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from easyinput.config.syntax import unique_keys
from easyinput.errors import ConfigError, suggestion
from easyinput.protos.train_pb2 import TrainConfig
from easyinput.training.distributed.addresses import split_address

CHIEF = "chief"
WORKER = "worker"
PS = "ps"
EVALUATOR = "evaluator"
_OLD_CHIEF = "master"
_ROLES = (CHIEF, _OLD_CHIEF, WORKER, PS, EVALUATOR)
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
_MALFORMED = f"it is not a cluster's description in JSON. Unset it, or write {_EXAMPLE}"
# The keys that TensorFlow reads, and "job", which Google Cloud adds.
_KEYS = (
    "cluster",
    "task",
    "environment",
    "rpc_layer",
    "session_master",
    "eval_session_master",
    "service",
    "job",
)


@dataclass(frozen=True)
class Member:
    """One task of the cluster."""

    role: str
    index: int
    address: str = ""

    def __str__(self) -> str:
        name = f"{self.role} {self.index}"
        return f"{name} ({self.address})" if self.address else name


_ALONE = Member(CHIEF, 0)


@dataclass(frozen=True)
class Cluster:
    """This process and the other tasks of its job. By default it is alone."""

    me: Member = _ALONE
    trainers: tuple[Member, ...] = (_ALONE,)
    """In the order of their shards. The first acts as the chief, whatever TF_CONFIG calls it."""
    servers: tuple[Member, ...] = ()
    has_evaluator: bool = False

    @classmethod
    def from_environment(cls) -> Cluster:
        described = _described(os.environ.get("TF_CONFIG", "").strip() or "{}")
        jobs = described.get("cluster", {})
        members = [each for role, addresses in jobs.items() for each in _members(role, addresses)]
        task = described.get("task", {})
        if not members:
            _check_no_cluster_is_meant(described)
        _check(members)
        if not task and len(members) < 2:
            return cls()
        me = _own_task(task, members)
        if me.role != EVALUATOR and len(members) < 2:
            return cls()
        return cls(
            me,
            tuple(each for role in (CHIEF, _OLD_CHIEF, WORKER) for each in members if each.role == role),
            tuple(each for each in members if each.role == PS),
            any(each.role == EVALUATOR for each in members),
        )

    @property
    def shard(self) -> tuple[int, int]:
        return self.trainers.index(self.me), len(self.trainers)

    @property
    def is_chief(self) -> bool:
        return self.trainers[:1] == (self.me,)

    @property
    def is_spread(self) -> bool:
        """Whether training itself takes several processes."""
        return len(self.trainers) + len(self.servers) > 1

    def jobs(self) -> dict[str, list[str]]:
        """The cluster as TensorFlow is told it: always with a chief, and without the evaluator."""
        jobs = {CHIEF: self.trainers[:1], WORKER: self.trainers[1:], PS: self.servers}
        return {role: [each.address for each in members] for role, members in jobs.items() if members}

    def task(self) -> tuple[str, int]:
        """This process among `jobs()`."""
        return next(
            (role, addresses.index(self.me.address))
            for role, addresses in self.jobs().items()
            if self.me.address in addresses
        )

    def check_fits(self, options: TrainConfig, engine: str) -> None:
        if not self.is_spread or self.me.role == EVALUATOR:
            return
        strategy = options.train_distribute
        if self.servers:
            fitting = [options.PSStrategy]
            needed_engine = "estimator"
            has = "parameter servers"
        else:
            fitting = [options.MultiWorkerMirroredStrategy, options.CollectiveAllReduceStrategy]
            needed_engine = "loop"
            has = f"{len(self.trainers)} workers and no ps"
        if strategy not in (options.NoStrategy, *fitting):
            name = options.DistributionStrategy.Name
            raise ConfigError(
                f"{name(strategy)} does not fit TF_CONFIG, which has {has}."
                f" Set train_distribute: {name(fitting[0])}, or change the cluster.",
                ("train_config", "train_distribute"),
            )
        if engine != needed_engine:
            fix = "Pass --engine estimator" if self.servers else "Leave out --engine, or add a ps"
            raise _mistake(f"it has {has}, which the {engine} engine cannot use. {fix}.")


def wants_mirrors(options: TrainConfig) -> bool:
    return options.train_distribute not in (options.NoStrategy, options.PSStrategy)


def _described(text: str) -> dict[str, Any]:
    try:
        described = json.loads(text, object_pairs_hook=unique_keys)
    except ConfigError as error:
        raise _mistake(str(error)) from None
    except (ValueError, RecursionError):
        raise _mistake(_MALFORMED) from None
    if not isinstance(described, dict):
        raise _mistake(_MALFORMED)
    described = {key: value for key, value in described.items() if value is not None}
    if not all(isinstance(described.get(key, {}), dict) for key in ("cluster", "task")):
        raise _mistake(_MALFORMED)
    return described


def _members(role: str, addresses: Any) -> list[Member]:
    """A job is a list of addresses or, if it is sparse, a mapping from index to address."""
    if isinstance(addresses, list):
        addresses = dict(enumerate(addresses))
    if not isinstance(addresses, dict):
        raise _mistake(_MALFORMED)
    members = [
        Member(role, _index(index), str(address).removeprefix("grpc://"))
        for index, address in addresses.items()
    ]
    return sorted(members, key=lambda member: member.index)


def _index(value: Any) -> int:
    if not re.fullmatch("0|[1-9][0-9]{0,8}", str(value)):
        raise _mistake(f"{json.dumps(value)} is not a task's index. Count the tasks of a type from 0.")
    return int(value)


def _check_no_cluster_is_meant(described: Mapping[str, Any]) -> None:
    for key in described:
        if key not in _KEYS:
            raise _mistake(f'it has no "cluster", and "{key}" is unknown. {suggestion(key, _KEYS)}')


def _own_task(task: Mapping[str, Any], members: list[Member]) -> Member:
    role = task.get("type")
    index = _index(task.get("index", 0))
    peers = [each for each in members if each.role == role]
    if "index" not in task and len(peers) > 1:
        raise _mistake(f'its "task" has no "index", so each {role} would take itself for the first. Add one.')
    # Launchers often leave the evaluator out of the cluster, since nobody calls it.
    if (role, index) == (EVALUATOR, 0):
        return Member(EVALUATOR, 0)
    if not members:
        if role in (CHIEF, _OLD_CHIEF) and index == 0:
            return _ALONE
        raise _mistake(f'it has a "task" but no "cluster". Unset it, or write {_EXAMPLE}')
    for member in peers:
        if member.index == index:
            return member
    names = ", ".join(f"{each.role} {each.index}" for each in members[:12])
    raise _mistake(f'its "task" is {json.dumps(task)}. Give the "type" and "index" of one of {names}.')


def _check(members: list[Member]) -> None:
    roles = [each.role for each in members]
    addresses = set()
    for member in members:
        if member.role not in _ROLES:
            raise _mistake(f'no task type "{member.role}". {suggestion(member.role, _ROLES)}')
        # Nobody calls an evaluator, or a task that is alone.
        if member.role == EVALUATOR or len(members) == 1:
            continue
        try:
            split_address(member.address)
        except ConfigError as error:
            raise _mistake(f"{member.role} {member.index}: {error}") from None
        if member.address in addresses:
            raise _mistake(f"two tasks have the address {member.address}. Give each a port of its own.")
        addresses.add(member.address)
    if roles.count(CHIEF) + roles.count(_OLD_CHIEF) > 1 or roles.count(EVALUATOR) > 1:
        raise _mistake("it has more than one chief or evaluator. Make the others workers.")
    trainers = [each for each in members if each.role in (CHIEF, _OLD_CHIEF, WORKER)]
    if members and not trainers:
        raise _mistake("no task would train. Add a chief or a worker.")
    if len(trainers) == 1 and trainers[0].index > 0:
        raise _mistake(
            f"{trainers[0].role} {trainers[0].index} is the only task that trains, so it would take all rows."
            " List every worker in each task's cluster."
        )


def _mistake(text: str) -> ConfigError:
    return ConfigError(f"the variable TF_CONFIG: {text}")
