"""Train each config that is named, in one process group. A run fails if its warm start's weights stay in memory."""

import sys
import weakref
from pathlib import Path
from unittest import mock

import torch.distributed

sys.path.append(str(Path(__file__).parents[2]))

from support.half_precision import quick_products
from tracegym.core.exits import exit_status
from tracegym.train import grpo

leave = torch.distributed.destroy_process_group
loaded = []


def stay(group=None):
    if group is not None:
        leave(group)


def watch_weights():
    import peft

    start = peft.PeftModel.__init__

    def started(self, model, *args, **options):
        held = sum(getattr(weight, "ds_tensor", weight).numel() for each in loaded if (weight := each()) is not None)
        assert not held, f"{held} values of an earlier model are still in memory"
        loaded.extend(map(weakref.ref, model.parameters()))
        start(self, model, *args, **options)

    peft.PeftModel.__init__ = started


watch_weights()
with mock.patch.object(torch.distributed, "destroy_process_group", stay), quick_products():
    for config in sys.argv[1:]:
        loaded.clear()
        if status := exit_status(lambda config=config: grpo.main(["--config", config])):
            sys.exit(status)
if torch.distributed.is_initialized():
    leave()
