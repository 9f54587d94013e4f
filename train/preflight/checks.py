"""All the checks of a run that need its tokenizer and its model's config."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tracegym.core.errors import UserError
from tracegym.models.devices import Device, cpu, gpu, gpu_here
from tracegym.models.renderer import Renderer
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log
from tracegym.train.preflight.doubts import doubts
from tracegym.train.preflight.lengths import Lengths, check_a_proof_fits, check_lengths, with_room_for_vllm
from tracegym.train.preflight.memory import Memory
from tracegym.train.preflight.sharding import sharding_of
from tracegym.train.preflight.thinking import check_thinking


class Findings(NamedTuple):
    lengths: Lengths
    doubts: list[str]


def check_config(
    config: Config, renderer: Renderer, *, strict: bool, measure: Callable[[Config, Renderer], Lengths] = check_lengths
) -> Findings:
    """The one list of checks, for a lone run and for a sweep's cells, which share their lengths through `measure`."""
    check_thinking(config, renderer)
    lengths = measure(config, renderer)
    with refusing(strict):
        check_a_proof_fits(config, lengths)
    return Findings(lengths, list(doubts(config)))


def check_run(config: Config, renderer: Renderer) -> Config:
    """For a lone run. Return the config with what follows from the lengths."""
    found = check_config(config, renderer, strict=config.own.dry_run)
    for doubt in found.doubts:
        log.warning("%s", doubt)
    config = with_room_for_vllm(config, found.lengths)
    sharding = sharding_of(config)
    if config.own.dry_run:
        memory = Memory(config, found.lengths, _device(config), sharding)
        with refusing(memory.device.is_gpu):
            memory.check()
            log.info("Estimated memory for each process: %s.", memory)
    return config


@contextmanager
def refusing(is_refused: bool) -> Iterator[None]:
    """A fault that rests on an estimate may be only a warning, where the work itself will show whether it is so."""
    try:
        yield
    except UserError as error:
        if is_refused:
            raise
        log.warning("By our estimate: %s.", error)


def _device(config: Config) -> Device:
    """A dry run is often made on another machine than the run, so it does not take the lack of a GPU for a CPU."""
    if config.own.gpu_memory:
        return gpu(gib=config.own.gpu_memory)
    return cpu() if config.grpo["use_cpu"] else gpu_here() or gpu()
