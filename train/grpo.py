"""Train a model by GRPO, on tracegym's tasks or on your own.

    accelerate launch train/grpo.py --config configs/cpu.yaml [--any_option VALUE]

The config and the flags take every option of TRL's GRPOConfig and ModelConfig, under TRL's names, and ours:
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from tracegym.core.exits import end_at_once, exit_status, leaves_others_waiting
from tracegym.core.field_help import describe_fields
from tracegym.core.flags import read_values
from tracegym.core.threads import keep_threads_from_spinning
from tracegym.train.config import Config, OwnOptions, load_config
from tracegym.train.monitoring.messages import start_logging


@contextmanager
def hidden(package: str) -> Iterator[None]:
    """TRL imports vLLM wherever it finds it, which is slow, and fails on a release that does not fit."""
    absent = package not in sys.modules
    sys.modules.setdefault(package, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if absent:
            del sys.modules[package]


def main(argv: Sequence[str]) -> int:
    if not argv or {"-h", "--help"} & set(argv):
        print(f"{__doc__}\n{describe_fields(OwnOptions)}")
        return 0
    keep_threads_from_spinning()
    config = load_config(read_values(argv))
    try:
        return train(config)
    except Exception as error:
        if leaves_others_waiting(error):
            end_at_once(error)
        raise


def train(config: Config, *, vllm_later: bool = False) -> int:
    """Return the exit status. With `vllm_later`, a later run in this process can still use vLLM."""
    start_logging()
    with nullcontext() if config.grpo["use_vllm"] or vllm_later else hidden("vllm"):
        from tracegym.train.run import run  # Only now, so that a mistake in the config is reported at once.

    return run(config)


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
