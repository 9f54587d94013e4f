"""Weights that were trained before, from which a run goes on. It takes their model and their shape."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, brief
from tracegym.core.runs import RunFolder, Settings, find_weights
from tracegym.models.templates import template_in
from tracegym.models.weights import ADAPTER_CONFIG, TrainedWeights, find_by_hash

_OF_THE_MODEL = (
    "model_name_or_path", "trust_remote_code", "use_peft", "load_in_4bit", "bnb_4bit_quant_type",
    "use_bnb_nested_quant", "chat_template", "chat_template_kwargs", "system_prompt", "thinking_budget",
)  # fmt: skip
_OUR_NAME_FOR = {"r": "lora_r", **{name: name for name in ("lora_alpha", "lora_dropout", "use_dora", "use_rslora")}}


def shapes_the_adapter(key: str) -> bool:
    return key.startswith("lora_") or key in ("use_dora", "use_rslora")


class Start:
    def __init__(self, given: str, later_run: RunFolder) -> None:
        """Once `later_run` has begun, it goes on from those very weights, even if they have moved or have a sequel."""
        self._begun = later_run.info()["settings"] if later_run.exists() else None
        place = Path(given).expanduser()
        self.name = given
        """As the run's settings have it."""
        if self._begun and (linked := _linked_weights(later_run, place)):
            place, self.name = linked, self._begun["start_from"]
        found = find_weights(place)
        self.run = found.run
        self.trained = _trained_at(found.folder, max(path.stat().st_ctime_ns for path in _contents(found.folder)))
        if not (self.trained.on_top or self.run):
            raise UserError(f"{given} is a whole model; name it as model_name_or_path")
        if self.trained.config.get("num_virtual_tokens"):
            raise UserError("this adapter adds tokens to each prompt, which TRL's sampling does not allow for")

    def inherited(self) -> Settings:
        """The keys that a config need not repeat."""
        if self.run:
            info = self.run.info()
            settings = info["settings"] | {"model_revision": info.get("base_revision")}
            kept = [key for key in settings if key in (*_OF_THE_MODEL, "model_revision") or shapes_the_adapter(key)]
            return {key: settings[key] for key in kept if settings[key] is not None}
        config = self.trained.config
        values = {"model_name_or_path": config.get("base_model_name_or_path"), "model_revision": config.get("revision")}
        values |= {ours: config.get(theirs) for theirs, ours in _OUR_NAME_FOR.items()}
        if not self._begun or "chat_template" in self._begun:
            values["chat_template"] = template_in(self.trained.path)
        return {key: value for key, value in values.items() if value}

    def used_proofs(self) -> list[str]:
        if self.run and self.run.is_warm_start:
            return ["warm_start"] if any(task.get("reply") != "answer" for task in self.taught_tasks()) else []
        return self.run.info().get("used_proofs", []) if self.run else []

    def taught_tasks(self) -> list[Settings]:
        """Those whose reference replies its run was shown, in a warm start or by sft."""
        if not self.run:
            return []
        settings = self.run.info()["settings"]
        taught = settings["tasks"] if settings.get("method") == "sft" and settings.get("target") != "own" else []
        warm_start = settings.get("warm_start")
        if warm_start is not None and warm_start.get("target", "proofs") == "proofs":
            taught = taught + warm_start.get("tasks", settings["tasks"])
        return list(taught)

    def check(self, model: Mapping[str, Any], changed: Mapping[str, Any]) -> None:
        """`model` has every option of the run's model, and `changed` those that are not at their default."""
        inherited = self.inherited()
        if model["use_peft"] and not self.trained.on_top:
            raise UserError(f"to put an adapter on these weights, set model_name_or_path to {self.trained.path}")
        fixed = [key for key in (*inherited, *changed) if shapes_the_adapter(key)] if model["use_peft"] else []
        if self.run:  # Another adapter's config may name a folder on its maker's machine.
            fixed += ["model_name_or_path", "model_revision"]
        for key in fixed:
            if model[key] != inherited.get(key):
                had = brief(inherited[key]) if key in inherited else "another"
                raise UserError(f"it was trained with {had} as its {key}, not {brief(model[key])}; remove {key}")


def _linked_weights(run: RunFolder, given: Path) -> Path | None:
    """Those that the run began from, if `given` is where they were then, or where they are now."""
    first = run.warm_start() or run
    link = first.info().get("start_from") if first.exists() else None
    if not link:
        return None
    folder = first.follow(link)
    is_as_before = given == Path(run.info()["settings"]["start_from"]).expanduser()
    if not (is_as_before or given.resolve() in (folder, folder.parent)):
        return None
    return find_by_hash(folder, link["sha256"])


def refuse_trained_weights_as_model(model: str) -> None:
    is_an_adapter = (Path(model) / ADAPTER_CONFIG).is_file() and not (Path(model) / "config.json").is_file()
    if is_an_adapter or RunFolder(model).exists():
        raise UserError(f"{model} is a run or an adapter; to train it further, name it as start_from")


def _contents(folder: Path) -> list[Path]:
    return [folder, *folder.iterdir()]


@cache
def _trained_at(folder: Path, last_changed: int) -> TrainedWeights:
    """The cells of a sweep hash their start once between them."""
    return TrainedWeights.at(folder)
