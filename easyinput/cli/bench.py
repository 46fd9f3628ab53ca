"""Times the input on your data, with no model: rows and MB a second, each stage's cost, what to change."""

from __future__ import annotations

import argparse

from easyinput.cli import arguments
from easyinput.errors import ConfigError
from easyinput.training.interrupts import stop_if_interrupted

EXAMPLE = "easyinput bench shop.config --data_config.batch_size=4096"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    add = parser.add_argument
    add("--mode", choices=("train", "eval", "predict"), default="train", help="how to read [train]")
    add("--parsed", action="store_true", help="time the parsed form, not the encoded one")
    add("--sample_mb", metavar="MB", type=int, default=512, help="how much of the input to read [512]")
    add("--seconds", type=float, default=10, help="the longest that each of three passes may take [10]")


def run(args: argparse.Namespace) -> None:
    if args.sample_mb < 1 or not args.seconds > 0:
        raise ConfigError("--sample_mb and --seconds must be above 0.")
    loaded = arguments.load_config(args)
    from easyinput.stats.speed import measure

    with loaded.locating():
        speed = measure(
            loaded.config, args.mode, not args.parsed, args.sample_mb << 20, args.seconds, stop_if_interrupted
        )
    seconds = max(speed.seconds, 1e-9)
    total = sum(speed.stages.values()) or 1
    on_disk = "" if speed.file_bytes is None else f", {speed.file_bytes / 1e6 / seconds:,.1f} MB/s"
    print(f"{speed.rows:,} rows in {seconds:.2f} s: {speed.rows / seconds:,.0f} rows/s{on_disk}")
    if seconds < 0.5:
        print("So short a pass is mostly start-up. More data would read faster.")
    print("\nCPU seconds for a million rows:")
    for stage, cost in speed.stages.items():
        print(f"  {stage:<34}{cost:8.2f} {cost / total:5.0%}")
    print("\nWhat to change:", *speed.advice or ["Nothing stands out."], sep="\n  ")
