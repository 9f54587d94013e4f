"""Refuse whatever would teach a model that thinks to leave its thought out."""

from tracegym.core.errors import UserError
from tracegym.models.loading import load_architecture
from tracegym.models.renderer import Renderer
from tracegym.train.config import Config

_OR_OFF = "or turn thinking off, as with chat_template_kwargs: {enable_thinking: false}"


def check_thinking(config: Config, renderer: Renderer) -> None:
    """A run that has begun goes on as it was."""
    refusal = _refusal(config) if renderer.thinks else None
    if refusal and not config.folder.checkpoints() and not hasattr(load_architecture(config.base), "is_random"):
        raise UserError(refusal)


def _refusal(config: Config) -> str | None:
    cause = "thinking is on, and a reference reply has no thought, so it would teach the model not to think"
    if config.warm_start and config.warm_start.target != "own":
        return f"warm_start: {cause}; set its target to own, remove it, {_OR_OFF}"
    if config.own.method == "sft" and config.own.target != "own":
        return f"method: {cause}; set target to own, {_OR_OFF}"
    if config.hints:
        return f"hints: {cause}; set hints to false, {_OR_OFF}"
    if config.own.steps_only and config.early_stop:
        return f"steps_only: thinking is on, and a thought would be stopped; set steps_only to false, {_OR_OFF}"
    if config.corrections != "none":
        return f"corrections: {cause}; set corrections to none, {_OR_OFF}"
    return None
