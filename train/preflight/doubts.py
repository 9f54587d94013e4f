"""Settings that can be trained with, and that we advise against."""

from collections.abc import Iterator

from tracegym.train.config import Config
from tracegym.train.rollouts.options import rewards_proofs


def doubts(config: Config) -> Iterator[str]:
    if not config.model["use_peft"] and config.model["dtype"] in ("bfloat16", "float16"):
        yield "Weights in half precision round most small updates away. Set dtype to auto or float32."
    levels = [level.settings() for ladder in config.ladders for level in ladder.levels]
    intervals = [level for level in levels if level["task"] == "interval"]
    if rewards_proofs(config.rewards) and any(level.get("sampler") != "deep" for level in intervals):
        yield "On these intervals, a policy without the table earns most of this reward. Use sampler deep."
    if list(config.rewards) == ["random"] and config.grpo["entropy_coef"]:
        yield "random rewards noise too, so under entropy_coef replies lose their format. Use random_formatted."
