"""The configs and commands with which others can reproduce a release and its results."""

import shlex

from tracegym.core.runs import Settings, as_config
from tracegym.release.portable import portable
from tracegym.release.source import Source

_TRAINING_FILE = "training.yaml"
_SAMPLING = (
    "engine",
    "dtype",
    "max_model_len",
    "top_k",
    "min_p",
    "presence_penalty",
    "thinking_budget",
    "chat_template_kwargs",
    "system_prompt",
    "quantization",
    "temperature",
    "top_p",
    "samples",
    "seed",
)


def configs(source: Source) -> dict[str, Settings]:
    """By file name."""
    return {_TRAINING_FILE: _training_config(source), **_evaluation_configs(source)}


def commands(source: Source) -> list[str]:
    """To be run in the release's folder."""
    lines = [f"{_launcher(source)} --config {_TRAINING_FILE}"]
    retrained = shlex.quote(_retrained_folder(source))
    lines += [f"tracegym eval {retrained} --config {file}" for file in _evaluation_configs(source)]
    return lines


def _output_dir(source: Source) -> str:
    return f"runs/{source.name}"


def _training_config(source: Source) -> Settings:
    config = portable(as_config(source.info["settings"]))
    config["model_name_or_path"] = source.base_model
    if config.pop("stage", None):  # A warm start is trained by a run that stops after it.
        config |= {"warm_start_only": True, "max_steps": 1, "warm_start": config["warm_start"] or True}
    if revision := source.weights.base.revision:
        config["model_revision"] = revision
    config["output_dir"] = _output_dir(source)
    return config


def _evaluation_configs(source: Source) -> dict[str, Settings]:
    """One config for each way of sampling that the results have, by file name."""
    if not source.evaluation:
        return {}
    by_sampling: dict[str, Settings] = {}
    for benchmark in source.evaluation.summary["benchmarks"].values():
        entry = benchmark.get("entry")
        settings = benchmark.get("settings")
        if not entry or not settings:  # It was imported from another tool.
            continue
        sampling = {name: settings[name] for name in _SAMPLING if name in settings}
        config = by_sampling.setdefault(repr(sampling), sampling | {"benchmarks": []})
        entry = portable(entry)
        if "max_tokens" in settings:  # A likelihood has no reply.
            entry["max_tokens"] = settings["max_tokens"]
        if entry not in config["benchmarks"]:  # One entry can give several columns.
            config["benchmarks"].append(entry)
    return {_evaluation_file(number): config for number, config in enumerate(by_sampling.values(), 1)}


def _evaluation_file(number: int) -> str:
    return "evaluation.yaml" if number == 1 else f"evaluation-{number}.yaml"


def _launcher(source: Source) -> str:
    processes = source.info["settings"]["processes"]
    if processes == 1:
        return "tracegym train"
    return f"accelerate launch --multi_gpu --num_processes {processes} -m tracegym.train.grpo"


def _retrained_folder(source: Source) -> str:
    """Where the training config puts the weights that were released."""
    parts = [_output_dir(source)]
    if source.run.is_warm_start:
        parts.append("warm_start")
    if source.options.checkpoint is not None:
        parts.append(source.trained.path.name)
    return "/".join(parts)
