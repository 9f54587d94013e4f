"""What DeepSpeed or FSDP spreads over a run's processes, or keeps off their GPUs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError
from tracegym.core.inputs import read_object
from tracegym.train.config import Config

_PREFIX = "ACCELERATE_DEEPSPEED_"


@dataclass(frozen=True)
class Sharding:
    """ZeRO's stage, which is 3 for FSDP too, and the share of each kind of tensor that one GPU holds."""

    stage: int = 0
    optimiser: float = 1
    gradients: float = 1
    weights: float = 1


def takes_four_bits(stage: int) -> bool:
    return stage < 3


def sharding_of(config: Config, accelerate: Mapping[str, Any] | None = None) -> Sharding:
    """`accelerate` has the keys of the launcher's config. Without them, it is the launcher of this process."""
    if accelerate is None:
        keys = {name.removeprefix(_PREFIX).lower(): each for name, each in os.environ.items() if _PREFIX in name}
        uses_fsdp = os.environ.get("ACCELERATE_USE_FSDP") == "true"
    else:
        keys = accelerate.get("deepspeed_config") or {}
        uses_fsdp = accelerate.get("distributed_type") == "FSDP"
    stage = 3 if uses_fsdp or config.grpo["fsdp"] else keys.get("zero_stage")
    places = [keys.get(f"offload_{kind}_device") for kind in ("optimizer", "param")]
    own = config.grpo["deepspeed"] or keys.get("deepspeed_config_file") or keys.get("config_file")
    if own and own != "none":
        zero = (own if isinstance(own, dict) else read_object(Path(own))).get("zero_optimization", {})
        stage = zero.get("stage")
        places = [zero.get(f"offload_{kind}", {}).get("device") for kind in ("optimizer", "param")]
    stage = int(stage) if str(stage).isdigit() else 0  # type: ignore[arg-type]
    if config.model["load_in_4bit"] and not takes_four_bits(stage):
        raise UserError("ZeRO-3 and FSDP cannot spread 4-bit weights; use ZeRO-2 or DDP, or set load_in_4bit to false")
    optimiser, gradients, weights = (1 / config.processes if stage >= least else 1 for least in (1, 2, 3))
    moves_optimiser, moves_weights = (place in ("cpu", "nvme") for place in places)
    return Sharding(
        stage, 0 if moves_optimiser else optimiser, gradients, 0 if moves_weights and stage == 3 else weights
    )
