"""Faster layers for x86 processors, and for decoding on a GPU. They compute what torch's and PEFT's do, up to rounding.

The adapter is never merged into the weights: bfloat16 would round away much of a small update.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from peft.tuners import lora
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear
from transformers import PreTrainedModel
from transformers.distributed.fsdp import is_fsdp_managed_module
from transformers.integrations import is_deepspeed_zero3_enabled

Forward = Callable[..., Any]

_MOST_BYTES_TO_PACK = 4 * 2**30  # Packed weights are a second copy, which a large model may have no room for.
_TYPICAL_ROWS = 16
# cuDNN plans anew for each length of the keys, and so at every token. That takes as long as the rest of the model.
_ALL_BUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Packed(NamedTuple):
    weight: Tensor
    source: tuple[int, int]
    """The address and the version of the weight that it is a copy of."""


_packed: WeakKeyDictionary[torch.nn.Module, _Packed] = WeakKeyDictionary()


def speed_up_training(model: PreTrainedModel, device: torch.device) -> None:
    """`device` is where it will train. DeepSpeed moves it there only once training begins."""
    if device.type != "cpu" or not _suits_onednn(model):
        return
    for module in model.modules():
        if type(module) is lora.Linear:
            module.__class__ = _LeanLora
        elif _is_frozen_linear(module) and module.weight.dtype == torch.float32:
            module.__class__ = _FrozenLinear


@contextmanager
def decoding(model: PreTrainedModel) -> Iterator[None]:
    """While this lasts, the adapter must not change. On a CPU, the model runs without autocast."""
    forwards: dict[torch.nn.Module, Forward] = {}
    if model.device.type == "cpu":
        backbone = model.get_decoder()
        forwards[backbone] = torch.autocast("cpu", enabled=False)(backbone.forward)
    if _suits_onednn(model) and model.get_memory_footprint() <= _MOST_BYTES_TO_PACK:
        forwards |= dict(_packed_forwards(model))
    if _is_on_a_gpu(model) and is_on_one_device(model):
        forwards |= dict(_lean_forwards(model))
    forwards = {module: forward for module, forward in forwards.items() if "forward" not in vars(module)}
    for module, forward in forwards.items():
        module.forward = forward
    try:
        with sdpa_kernel(_ALL_BUT_CUDNN) if _is_on_a_gpu(model) else nullcontext():
            yield
    finally:
        for module in forwards:
            del module.forward


def is_on_one_device(model: PreTrainedModel) -> bool:
    is_sharded = is_deepspeed_zero3_enabled() or any(map(is_fsdp_managed_module, model.modules()))
    return not is_sharded and len({weight.device for weight in model.parameters()}) == 1


def _is_on_a_gpu(model: PreTrainedModel) -> bool:
    return bool(model.device.type == "cuda")


def _suits_onednn(model: PreTrainedModel) -> bool:
    has_kernels = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if model.device.type != "cpu" or is_deepspeed_zero3_enabled() or not has_kernels:
        return False
    if model.dtype == torch.bfloat16:
        return torch.backends.cpu.get_cpu_capability() == "AVX512"
    return model.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _is_frozen_linear(module: Any) -> bool:
    return type(module) in (torch.nn.Linear, _FrozenLinear) and not any(p.requires_grad for p in module.parameters())


class _Update(NamedTuple):
    """What an adapter adds to a layer: x, times `down`, times `up`."""

    down: Tensor
    up: Tensor


def _plain_update(layer: lora.Linear) -> _Update | None:
    """None unless exactly one adapter is at work, with no variant, bias or dropout."""
    names = [name for name in layer.active_adapters if name in layer.lora_A]
    if len(names) != 1 or layer.disable_adapters or layer.merged:
        return None
    [name] = names
    drops = layer.training and not isinstance(layer.lora_dropout[name], torch.nn.Identity)
    if drops or name in layer.lora_variant or layer.lora_B[name].bias is not None:
        return None
    return _Update(layer.lora_A[name].weight.T * layer.scaling[name], layer.lora_B[name].weight.T)


class _LeanLora(lora.Linear):  # type: ignore[misc]
    """PEFT casts each input to float32 for autocast to cast it back, and then scales and adds in two more passes."""

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        update = None if args or kwargs else _plain_update(self)
        if update is None or not (torch.is_autocast_enabled("cpu") or x.dtype == update.down.dtype):
            result: Tensor = super().forward(x, *args, **kwargs)
            return result
        rows = x.flatten(end_dim=-2)
        return torch.addmm(self.base_layer(rows), rows @ update.down, update.up).view(*x.shape[:-1], -1)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear`, by oneDNN. In float32 torch uses MKL, which runs at half the speed on AMD processors."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        [weight] = context.saved_tensors
        return _product(gradients[0], weight.T), None, None


class _FrozenLinear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu") or self.weight.requires_grad:
            return linear(input, self.weight, self.bias)
        result: Tensor = _FrozenProduct.apply(input, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return result


def _lean_forwards(model: PreTrainedModel) -> Iterator[tuple[torch.nn.Module, Forward]]:
    """A GPU waits for Python at every token, and much of that is PEFT's. The update is in the model's dtype."""
    for layer in model.modules():
        if type(layer) is lora.Linear and _is_frozen_linear(layer.base_layer) and (update := _plain_update(layer)):
            weight = layer.base_layer.weight
            base = partial(linear, weight=weight, bias=layer.base_layer.bias)
            yield layer, partial(_updated, base, _Update(*(each.to(weight.dtype) for each in update)))


def _packed_forwards(module: torch.nn.Module) -> Iterator[tuple[torch.nn.Module, Forward]]:
    if isinstance(module, lora.Linear):
        if _is_frozen_linear(module.base_layer):
            base = _packed_forward(module.base_layer)
            update = _plain_update(module)
            yield (module, partial(_updated, base, update)) if update else (module.base_layer, base)
    elif _is_frozen_linear(module):
        yield module, _packed_forward(module)
    else:
        for child in module.children():
            yield from _packed_forwards(child)


def _packed_forward(layer: Any) -> Forward:
    """For a few rows, laying the weights out for the kernel takes longer than the product, so it is done once."""
    source = (layer.weight.data_ptr(), layer.weight._version)
    if layer not in _packed or _packed[layer].source != source:
        _packed[layer] = _Packed(torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS), source)
    return partial(_product, weight=_packed[layer].weight, bias=layer.bias)


def _updated(base: Forward, update: _Update, x: Tensor) -> Tensor:
    result: Tensor = base(x)
    return result.add_(x.to(update.down.dtype) @ update.down @ update.up)
