"""An estimate of a run's memory from the model's config alone, and the settings with which it would fit."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from tracegym.core.errors import UserError
from tracegym.core.runs import Settings
from tracegym.models.devices import GIB, Device
from tracegym.models.loading import load_architecture
from tracegym.models.sizes import Size, empty_model, size_of
from tracegym.train.config import Config
from tracegym.train.preflight.lengths import Lengths, longest, room_for_vllm
from tracegym.train.preflight.sharding import Sharding, takes_four_bits
from tracegym.train.trl_adapter.loading import add_adapter

_FLOAT32 = 4
_HALF = ("bfloat16", "float16")
_LEAN_OPTIMISERS = {"paged": 0, "sgd": 0, "adafactor": 0, "4bit": 1, "8bit": 2}
"""By a word in its name, the bytes that an optimiser keeps on the GPU for each weight."""
_VLLM_WORKSPACE = GIB
_LAYERS_IN_HAND = 1.25
"""Under checkpointing, the peak is one layer's values, and some of their gradients."""
_WARM = "warm_start."
_BATCH, _TURNS, _SHARE = "per_device_train_batch_size", "gradient_accumulation_steps", "vllm_gpu_memory_utilization"

_sizes: dict[str, tuple[Size, int]] = {}


def size_and_trained_weights(config: Config) -> tuple[Size, int]:
    """The cells of a sweep build each model once between them."""
    key = json.dumps(config.model, sort_keys=True, default=str)
    if key not in _sizes:
        model = empty_model(load_architecture(config.base), trust_remote_code=config.base.trust_remote_code)
        size = size_of(model)
        with torch.device("meta"):
            trained = add_adapter(model, config) if config.model["use_peft"] else model
        _sizes[key] = size, trained.num_parameters(only_trainable=True)
    return _sizes[key]


def replies_at_once(config: Config) -> int:
    """Those of one batch, on all processes together."""
    grpo = config.grpo
    return int(
        grpo["generation_batch_size"]
        or grpo[_BATCH] * config.processes * (grpo["steps_per_generation"] or grpo[_TURNS])
    )


@dataclass(frozen=True)
class Memory:
    """Of each process at its peak, in bytes, with every reply at full length."""

    config: Config
    lengths: Lengths
    device: Device
    sharding: Sharding

    def __str__(self) -> str:
        parts = max(self._stages(), key=lambda parts: sum(parts.values()))
        summary = ", ".join(f"{name} {size / GIB:.1f}" for name, size in parts.items())
        return f"{self.peak / GIB:.1f} GiB of {self.device} ({summary})"

    @property
    def peak(self) -> float:
        return max(sum(parts.values()) for parts in self._stages())

    @property
    def fits(self) -> bool:
        return self.peak <= self.device.memory and self._vllm_has >= self._vllm_needs

    @property
    def room_for_replies(self) -> float:
        """What vLLM has for keys and values, if it runs beside the trainer. Otherwise 0."""
        return max(self._vllm_has - self._vllm_weights - _VLLM_WORKSPACE, 0)

    def check(self) -> None:
        if self.fits:
            return
        fault = f"it would need {self}"
        if self.peak <= self.device.memory:
            fault = (
                f"vLLM needs {self._vllm_needs / GIB:.1f} GiB for the weights and one text, "
                f"and its share of {self.device} is {self._vllm_has / GIB:.1f}"
            )
        advice = "no batch would fit, so spread the model over more GPUs with ZeRO-3, or shorten the replies"
        if remedy := next((changes for changes in self._remedies() if self._with(changes).fits), None):
            advice = "set " + ", ".join(f"{name} to {json.dumps(value)}" for name, value in remedy.items())
        other = "" if self.device.is_known or not self.device.is_gpu else "; for another GPU, set gpu_memory"
        raise UserError(f"{fault}; {advice}{other}")

    def _stages(self) -> Iterator[dict[str, float]]:
        """The parts of each stage that could be the peak."""
        config, grpo = self.config, self.config.grpo
        held, limit = self._held(), grpo["max_completion_length"]
        if warm := config.warm_start:
            prompt, reply = longest(self.lengths.warm_start)
            tokens = warm.per_device_train_batch_size * (prompt + (limit if warm.target == "own" else reply))
            yield held | {"the warm start's activations": self._activations(tokens)}
        prompt, reply = longest(self.lengths.tasks)
        if config.own.method == "sft":
            rows = min(grpo[_BATCH], config.examples_per_step() // config.processes)
            tokens = rows * (prompt + (limit if config.own.target == "own" else reply))
            yield held | {"activations": self._activations(tokens)}
            return
        vllm = {"vLLM": self._vllm_has} if self._vllm_has else {}
        beside = {} if grpo["vllm_enable_sleep_mode"] else vllm
        yield held | {"activations": self._activations(self._tokens_of(grpo[_BATCH], prompt))} | beside
        if grpo["use_vllm"]:
            yield held | vllm
        else:
            rows = replies_at_once(config) // config.processes
            values = rows * self._size.cache_values(self._tokens_of(rows, prompt) / rows)
            yield held | {"sampling cache": self._value * values}

    def _tokens_of(self, rows: int, prompt: int) -> int:
        """On the shared-prompt path a group's prompt counts once. The rows may begin in the middle of a group."""
        grpo = self.config.grpo
        prompts = min(math.ceil(rows / grpo["num_generations"]) + 1, rows) if self.config.own.shared_prompt else rows
        return int(prompts * prompt + rows * grpo["max_completion_length"])

    def _held(self) -> dict[str, float]:
        """What stays from the first step to the last. A trained weight has a gradient and Adam's two moments."""
        config, shares = self.config, self.sharding
        size, trained = size_and_trained_weights(config)
        is_plain_half = not config.model["use_peft"] and config.model["dtype"] in _HALF and not shares.stage
        value = 2 if is_plain_half else _FLOAT32
        moments = next((size for word, size in _LEAN_OPTIMISERS.items() if word in config.grpo["optim"]), 2 * value)
        of_trained = trained * (value * (shares.weights + shares.gradients) + moments * shares.optimiser)
        held = {"trained weights and optimiser": of_trained}
        if config.model["use_peft"]:
            return {"weights": shares.weights * self._weights} | held
        return held | ({"reference model": shares.weights * value * size.weights} if config.grpo["beta"] else {})

    def _activations(self, tokens: int) -> float:
        """What the backward pass needs. A layer keeps its own intermediate values, and LoRA's inputs in float32."""
        size = self._size
        per_layer = self._value * (18 * size.hidden + 6 * size.intermediate)
        if self.config.grpo["gradient_checkpointing"]:
            return tokens * (self._value * size.hidden * size.layers + _LAYERS_IN_HAND * per_layer)
        return tokens * per_layer * size.layers

    @property
    def _size(self) -> Size:
        return size_and_trained_weights(self.config)[0]

    @property
    def _value(self) -> int:
        return self.device.bytes_per_value(self.config.model["dtype"])

    @property
    def _weights(self) -> float:
        return self._size.weight_bytes(self._value, in_four_bits=self.config.model["load_in_4bit"])

    @property
    def _vllm_has(self) -> float:
        grpo = self.config.grpo
        is_beside = grpo["use_vllm"] and grpo["vllm_mode"] == "colocate" and self.config.own.method == "grpo"
        return float(grpo[_SHARE] * self.device.memory) if is_beside and self.device.is_gpu else 0

    @property
    def _vllm_weights(self) -> float:
        return float(self._weights / self.config.grpo["vllm_tensor_parallel_size"])

    @property
    def _vllm_needs(self) -> float:
        """It does not start without room for its longest text."""
        if not self._vllm_has:
            return 0
        cache = self._value * self._size.cache_values(room_for_vllm(self.config, self.lengths))
        return float(self._vllm_weights + cache / self.config.grpo["vllm_tensor_parallel_size"] + _VLLM_WORKSPACE)

    def _remedies(self) -> Iterator[Settings]:
        """The mildest first. Only an adapter and 4-bit weights change what is learned."""
        grpo, model = self.config.grpo, self.config.model
        drastic: Settings = {}
        now = {"gradient_checkpointing": grpo["gradient_checkpointing"], **model}
        for key in (None, "gradient_checkpointing", "use_peft", "load_in_4bit"):
            if key and (now[key] or (key == "load_in_4bit" and not takes_four_bits(self.sharding.stage))):
                continue
            drastic |= {key: True} if key else {}
            changed = self._with(drastic)
            warm = changed._warm_batch_that_fits()
            for share in changed._shares():
                for batch in _smaller_batches(grpo):
                    yield drastic | batch | warm | share

    def _shares(self) -> list[Settings]:
        """vLLM's as it is, and the least twentieth of the GPU with which it starts."""
        least = math.ceil(20 * self._vllm_needs / self.device.memory) / 20
        return [{}, {_SHARE: least}] if 0 < least < 1 else [{}]

    def _warm_batch_that_fits(self) -> Settings:
        batches = _smaller_batches(vars(self.config.warm_start)) if self.config.warm_start else []
        for batch in batches:
            changes = {_WARM + name: value for name, value in batch.items()}
            if sum(next(self._with(changes)._stages()).values()) <= self.device.memory:
                return changes
        return {}

    def _with(self, changes: Settings) -> "Memory":
        config = self.config
        grpo, model = (
            {name: changes.get(name, value) for name, value in each.items()} for each in (config.grpo, config.model)
        )
        of_warm = {name.removeprefix(_WARM): value for name, value in changes.items() if name.startswith(_WARM)}
        warm_start = config.warm_start and replace(config.warm_start, **of_warm)
        return replace(self, config=replace(config, grpo=grpo, model=model, warm_start=warm_start))


def _smaller_batches(options: Settings) -> list[Settings]:
    """First no change. Then ever more turns of ever fewer rows, which leaves a step as it was."""
    size = options[_BATCH]
    scaled = [name for name in (_TURNS, "steps_per_generation") if options.get(name)]
    factors = [factor for factor in range(2, size + 1) if size % factor == 0]
    return [{}, *({_BATCH: size // factor} | {name: options[name] * factor for name in scaled} for factor in factors)]
