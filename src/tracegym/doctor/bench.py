"""What the checks work on: a folder with a tiny model, and a short recipe for it."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracegym.core.files import read_json
from tracegym.core.runs import RunFolder, Settings
from tracegym.core.settings import overridden

if TYPE_CHECKING:
    from tracegym.models.probe import Probe
    from tracegym.train.config import Config

STEPS = 2
FULL_ROUNDING = 1e-3
HALF_ROUNDING = 0.1
_RECIPE = {
    "tasks": [{"task": "dfa", "states": 2, "length": 3, "prompt": "terse", "reply": "lines"}],
    "warm_start": {"max_steps": STEPS, "learning_rate": 0.003, "per_device_train_batch_size": 4},
    "rewards": "random",  # It gives a gradient even to a model that can do nothing.
    "max_steps": STEPS,
    "per_device_train_batch_size": 8,
    "num_generations": 4,
    "max_completion_length": 8,
    "learning_rate": 0.003,
    "lr_scheduler_type": "constant",
    "logging_steps": 1,
    "save_steps": 1,
    "disable_tqdm": True,
}
# The keys of a recipe that decide how its model computes, and not what it learns.
_OF_THE_MODEL = (
    "dtype", "bf16", "fp16", "tf32", "use_cpu", "attn_implementation", "trust_remote_code", "chat_template_kwargs",
    "gradient_checkpointing", "gradient_checkpointing_kwargs", "router_aux_loss_coef", "use_liger_kernel",
    "use_dora", "use_rslora", "vllm_model_impl", "system_prompt", "chat_template", "use_peft",
    "load_in_4bit", "bnb_4bit_quant_type", "use_bnb_nested_quant",
)  # fmt: skip


@dataclass(frozen=True)
class Bench:
    folder: Path
    recipe: Settings = field(default_factory=dict)
    """The user's config, if there is one."""

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def run(self) -> RunFolder:
        """The run that the check of training makes, and the later checks use."""
        return RunFolder(self.folder / "run")

    def values(self, name: str = "run", **changes: Any) -> Settings:
        """The keys of a run in the folder of this name. All runs share the first one's warm start."""
        kept = {key: value for key, value in self.recipe.items() if key in _OF_THE_MODEL or key.startswith("lora_")}
        places = {
            "model_name_or_path": str(self.model),
            "output_dir": str(self.folder / name),
            "warm_start.output_dir": str(self.folder / "warm_start"),
        }
        values: Settings = json.loads(json.dumps(overridden(_RECIPE | kept, places | changes)))
        return values

    def config(self, name: str = "run", **changes: Any) -> "Config":
        from tracegym.train.config import load_config

        return load_config(self.values(name, **changes), processes=1)

    def probe(self) -> "Probe":
        """The trained model's own log-probabilities of a fixed text."""
        from tracegym.models.weights import PROBE_FILE

        probe: Probe = read_json(self.run.adapter / PROBE_FILE)
        return probe

    def mixed_precision(self) -> str | None:
        grpo = read_json(self.run.path / "resolved.json")["grpo"]
        return next((name for name in ("bf16", "fp16") if grpo[name]), None)

    def is_half_precision(self) -> bool:
        return bool(self.probe()["dtype"] != "float32" or self.mixed_precision() or self.recipe.get("tf32"))

    def rounding(self) -> float:
        """The mean difference in log-probability that two right ways of computing can have."""
        return HALF_ROUNDING if self.is_half_precision() else FULL_ROUNDING


def mean_gap(one: Sequence[float], other: Sequence[float]) -> float:
    return statistics.fmean(abs(first - second) for first, second in zip(one, other, strict=True))
