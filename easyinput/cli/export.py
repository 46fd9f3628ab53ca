"""Writes a checkpoint as a SavedModel that takes raw fields and computes the features itself."""

from __future__ import annotations

import argparse

from easyinput.cli import arguments
from easyinput.storage.urls import shown
from easyinput.training.model_dir import find_checkpoint

EXAMPLE = "easyinput export out/shop/pipeline.config --export_dir serving/shop/1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    arguments.add_checkpoint_argument(parser)
    parser.add_argument(
        "--export_dir", metavar="DIR", required=True, help="a new or empty folder for the SavedModel"
    )
    parser.add_argument(
        "--asset_files",
        metavar="A,B",
        action=arguments.Once,
        help="more files to copy into the export's assets",
    )


def run(args: argparse.Namespace) -> None:
    loaded = arguments.load_config(args)
    if args.asset_files:
        loaded.config.export_config.asset_files.extend(args.asset_files.split(","))
    with loaded.locating():
        checkpoint = find_checkpoint(loaded.config, args.checkpoint_path)
        from easyinput.training.jobs import export

        export(loaded.config, checkpoint, args.export_dir)
    print(shown(args.export_dir))
