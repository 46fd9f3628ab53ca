"""A rank of torchrun. It trains embedding bags from a loader's workers, and notes each step's rows."""

import itertools
import json
import sys
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import easyinput as ei


def main(config, context):
    # Not at the top, since a spawned worker imports this file too.
    from torchdata.stateful_dataloader import StatefulDataLoader
    from torchrec import EmbeddingBagCollection

    pipe = ei.Pipeline.from_file(config)
    model = DistributedDataParallel(EmbeddingBagCollection(ei.torch.embedding_bag_configs(pipe)))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def loader(context):
        dataset = ei.torch.Dataset(pipe, "train", even_steps=True)
        return StatefulDataLoader(dataset, None, num_workers=2, multiprocessing_context=context, timeout=600)

    def step(batch):
        jagged = ei.torch.keyed_jagged(batch[0])
        optimizer.zero_grad()
        model(jagged).values().sum().backward()
        optimizer.step()
        return jagged["n"].values().tolist()

    unbroken = loader("fork")
    batches = iter(unbroken)
    steps = list(map(step, itertools.islice(batches, 3)))
    state = json.loads(json.dumps(unbroken.state_dict()))
    steps += map(step, batches)
    resumed = loader(context)
    resumed.load_state_dict(state)
    return {"steps": steps, "resumed": list(map(step, resumed))}


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    # One rank spawns its second workers and the other forks them, since spawning is slow.
    result = main(sys.argv[1], ("fork", "spawn")[rank])
    Path(f"rank_{rank}.json").write_text(json.dumps(result))
    distributed.destroy_process_group()
