"""Options that a config can hold, but only some of whose values training honours."""

from __future__ import annotations

from easyinput.protos.pipeline_pb2 import PipelineConfig


def unhonoured_options(config: PipelineConfig) -> list[str]:
    optimizers = config.train_config.optimizer_config
    found = []
    if any(optimizer.use_moving_average for optimizer in optimizers):
        found.append("train_config.optimizer_config.use_moving_average: true")
    if len(optimizers) > 1:
        found.append("train_config.optimizer_config: more than one (the last would train all weights)")
    return found
