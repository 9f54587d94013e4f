"""Write a release's weights, and reload them to prove that they are the run's."""

import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from peft import PeftModel
from transformers import PreTrainedModel

from tracegym.core.errors import UserError
from tracegym.core.files import read_json, write_json
from tracegym.models.loading import (
    apply_adapter,
    load_architecture,
    load_base,
    load_tokenizer,
    load_weights,
    model_class,
)
from tracegym.models.probe import Probe, check_adapter, log_probs
from tracegym.models.templates import is_plain
from tracegym.models.weights import ADAPTER_CONFIG, ADAPTER_WEIGHTS, PROBE_FILE, Adapter, Base, TrainedWeights, Weights
from tracegym.release.records import ReleaseCheck
from tracegym.release.source import Source
from tracegym.release.usage import Loading

# The gaps that other hardware can explain, without and with half precision in training.
_FLOAT32_TOLERANCE = 1e-3
_HALF_TOLERANCE = 0.15
_LEAST_EFFECT = 1e-7
_LOWER_PRECISIONS = ("bf16", "fp16", "tf32")


def write_weights(source: Source, folder: Path) -> ReleaseCheck:
    probe: Probe = read_json(source.trained.path / PROBE_FILE)
    adapter = source.weights.on_top
    if adapter is None:
        return _write_whole_model(source, folder, probe)
    copy = _copy_adapter(source, folder)
    check = _check_copy(source, adapter, copy, probe)
    if source.options.merged:
        check["merged_gap"] = _write_merged(source, copy, folder / "merged", probe)
    return check


def _write_whole_model(source: Source, folder: Path, probe: Probe) -> ReleaseCheck:
    for file in source.trained.files():
        shutil.copyfile(file, folder / file.name)
    base = source.weights.base
    before = log_probs(load_weights(Weights(base), probe["dtype"]), probe["ids"])
    after = log_probs(load_weights(Weights(base, TrainedWeights.at(folder)), probe["dtype"]), probe["ids"])
    return ReleaseCheck(gap_to_run=_checked_gap_to_run(source, after, probe), gap_to_base=_gap(after, before))


def how_to_load(source: Source) -> Loading:
    base = source.weights.base
    given = source.info["settings"].get("chat_template")
    tokenizer = load_tokenizer(base, given)
    adapters = [source.weights.on_top] if source.weights.on_top else []
    return Loading(
        model_class=model_class(load_architecture(base), adapters).__name__,
        chat_template=tokenizer.chat_template if given or is_plain(tokenizer) else None,
        is_plain=is_plain(tokenizer),
    )


def _copy_adapter(source: Source, folder: Path) -> Adapter:
    """The same tensors, with a config that names the base model as others can find it."""
    shutil.copyfile(source.trained.path / ADAPTER_WEIGHTS, folder / ADAPTER_WEIGHTS)
    config = read_json(source.trained.path / ADAPTER_CONFIG)
    config["base_model_name_or_path"] = source.base_model
    config["revision"] = source.weights.base.revision
    write_json(folder / ADAPTER_CONFIG, config)
    return Adapter(source.name, folder, source.trained.sha256)


def _check_copy(source: Source, adapter: Adapter, copy: Adapter, probe: Probe) -> ReleaseCheck:
    original = adapter.path
    base = load_base(source.weights.base, probe["dtype"], [adapter]).eval()
    without_adapter = log_probs(base, probe["ids"])
    model = _apply_copy(base, copy, original).eval()
    with_adapter = log_probs(model, probe["ids"])

    gap_to_base = _gap(with_adapter, without_adapter)
    if gap_to_base < _LEAST_EFFECT:
        raise UserError(f"the adapter in {original} is empty: it leaves the base model's log-probabilities as they are")
    check_adapter(original, model)  # In half precision, a lost tensor could hide within the tolerance.
    return ReleaseCheck(gap_to_run=_checked_gap_to_run(source, with_adapter, probe), gap_to_base=gap_to_base)


def _checked_gap_to_run(source: Source, reloaded: Sequence[float], probe: Probe) -> float:
    gap_to_run = _gap(reloaded, probe["log_probs"])
    if not gap_to_run <= _tolerance(source, probe):  # So written that NaN fails too.
        raise UserError(
            f"the adapter in {source.trained.path} is damaged, or its base model has changed: its log-probabilities "
            f"are {gap_to_run:.3g} from those of the run"
        )
    return gap_to_run


def _apply_copy(base: PreTrainedModel, copy: Adapter, original: Path) -> PeftModel:
    """A copy that is refused is deleted, so the refusal names the folder that it came from."""
    try:
        return apply_adapter(base, copy)
    except UserError as error:
        raise UserError(str(error).replace(str(copy.path), str(original))) from None


def _tolerance(source: Source, probe: Probe) -> float:
    mixed_precision = any(source.info["settings"].get(name) for name in _LOWER_PRECISIONS)
    is_half = mixed_precision or probe.get("mixed_precision") or probe["dtype"] != "float32"
    return _HALF_TOLERANCE if is_half else _FLOAT32_TOLERANCE


def _write_merged(source: Source, copy: Adapter, folder: Path, probe: Probe) -> float:
    """Return the gap from the merged model, once reloaded, to the base with the adapter."""
    weights = Weights(source.weights.base, copy)
    model = load_weights(weights, "float32")
    expected = log_probs(model, probe["ids"])
    model.merge_and_unload().save_pretrained(folder)
    del model  # Two whole models may not fit in memory.
    load_tokenizer(weights.base, source.info["settings"].get("chat_template")).save_pretrained(folder)

    merged = Weights(Base(str(folder), trust_remote_code=weights.base.trust_remote_code))
    gap = _gap(log_probs(load_weights(merged, "float32"), probe["ids"]), expected)
    if not gap <= _FLOAT32_TOLERANCE:
        raise UserError(
            f"the merged weights are {gap:.3g} in log-probability from the adapter's; release it without --merged"
        )
    return gap


def _gap(one: Sequence[float], other: Sequence[float]) -> float:
    return statistics.fmean(abs(a - b) for a, b in zip(one, other, strict=True))
