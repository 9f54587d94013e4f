"""What a model is: a base, what training made of it, and all that tells it from any other. Nothing here loads it."""

import hashlib
import json
import math
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypedDict

from tracegym.core.errors import UserError
from tracegym.core.files import publish, writing
from tracegym.core.hashing import file_sha256
from tracegym.core.inputs import read_object
from tracegym.core.made_of import MadeOf, conflicts, one_hash
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder, Settings
from tracegym.models.templates import template_in

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
PROBE_FILE = "probe.json"

Quantization = Literal["nf4", "fp4", "nf4-nested", "fp4-nested"]
"""bitsandbytes' kinds of 4-bit weights."""
Shapes = Mapping[str, Sequence[int]]
"""Of tensors, by name."""

_SHARDS = "model*.safetensors"
_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".model")
_SAMPLES_PER_FILE = 64
_BYTES_PER_SAMPLE = 1 << 20
_NETWORK_FILES = (
    "*.safetensors", "pytorch_model*.bin", "config.json", "merges.txt", "vocab.txt", "*.tiktoken",
    "modeling_*.py", "configuration_*.py", "tokenization_*.py",
)  # fmt: skip
_NOT_THE_ADAPTERS_EFFECT = ("base_model_name_or_path", "revision", "inference_mode", "peft_version", "auto_mapping")


@contextmanager
def finding(model: str) -> Iterator[None]:
    """Turn the many ways in which a model fails to be found into one message."""
    from safetensors import SafetensorError

    if (model.startswith(("/", ".", "~")) or model.count("/") > 1) and not Path(model).is_dir():
        raise UserError(f"cannot load the model {model!r}: there is no such folder, and it is not a Hub id")
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(f"cannot load the model {model!r}: {str(error).strip().splitlines()[0]}") from None


class SourceOptions(TypedDict):
    """The arguments that every `from_pretrained` takes."""

    revision: str | None
    trust_remote_code: bool


@dataclass(frozen=True)
class Base:
    """A pretrained model, on the Hub or in a folder."""

    name: str
    revision: str | None = None
    trust_remote_code: bool = False
    quantization: Quantization | None = None

    @property
    def source(self) -> SourceOptions:
        return SourceOptions(revision=self.revision, trust_remote_code=self.trust_remote_code)

    def commit(self) -> str | None:
        """The commit that the revision of a Hub model stands for now. A folder has none."""
        from transformers.utils.hub import cached_file, extract_commit_hash

        if Path(self.name).is_dir():
            return None
        with finding(self.name):
            config_file = cached_file(self.name, "config.json", revision=self.revision)
        commit: str | None = extract_commit_hash(config_file, None)
        return commit

    @cached_property
    def version(self) -> str | None:
        """Equal for equal weights, wherever they lie: a Hub model's commit, or a hash of a folder's files."""
        folder = Path(self.name)
        return _sampled_hash(folder) if folder.is_dir() else self.commit()

    @property
    def sha256(self) -> str | None:
        """Of every byte of a folder's weights, of which `version` takes only samples. A Hub model has none."""
        folder = Path(self.name)
        if not (self.name and folder.is_dir()):
            return None
        files = sorted({path for pattern in _NETWORK_FILES for path in folder.glob(pattern)})
        shown = progress(files, desc=f"hashing {folder.name}", unit=" files", delay=2, leave=False)
        return _json_sha256({path.name: _remembered_sha256(path.resolve(), path.stat().st_ctime_ns) for path in shown})

    def made_of(self) -> MadeOf:
        """A folder's own chat template. A Hub model's is that of its commit."""
        template = template_in(Path(self.name)) if self.name else None
        return {f"the chat template of {Path(self.name).name}": one_hash(template)} if template else {}

    def check_unchanged_since(self, run: RunFolder) -> None:
        """A folder, unlike a commit, can come to hold other weights. Runs of 0.1.0 did not record theirs."""
        recorded = run.info().get("base_sha256")
        if (recorded and self.sha256 not in (None, recorded)) or conflicts(run.made_of(), self.made_of()):
            raise UserError(
                f"the model in {self.name} has changed since {run.path} was trained on it; put the earlier files back"
            )


@dataclass(frozen=True)
class TrainedWeights(ABC):
    """What training left in a folder: an adapter, or a whole model."""

    config_file: ClassVar[str]
    patterns: ClassVar[tuple[str, ...]]
    """Of its files, among a checkpoint's."""

    name: str
    path: Path
    sha256: str
    """Of its tensors' files."""

    @staticmethod
    def at(path: Path, name: str | None = None, sha256: str | None = None) -> "TrainedWeights":
        """Those in a folder, of either kind. They are hashed, unless `sha256` is known."""
        name = name or path.resolve().name
        if (path / ADAPTER_WEIGHTS).is_file():
            return Adapter(name, path, sha256 or file_sha256(path / ADAPTER_WEIGHTS))
        if shards := sorted(path.glob(_SHARDS)):
            return FullWeights(name, path, sha256 or _json_sha256([file_sha256(shard) for shard in shards]))
        raise UserError(f"{path} is not an adapter: it has no {ADAPTER_WEIGHTS}")

    @abstractmethod
    def underneath(self, base: Base) -> Base:
        """The model to load, for weights that were trained from `base`."""

    @property
    @abstractmethod
    def on_top(self) -> "Adapter | None":
        """What then goes on top of that model."""

    @abstractmethod
    def check_complete(self, saved: Shapes, live: Shapes) -> None:
        """The tensors that were saved must include all that is trained of the live model's."""

    def files(self) -> list[Path]:
        return sorted(path for pattern in self.patterns for path in self.path.glob(pattern) if path.is_file())

    def copy_to(self, final: Path) -> None:
        """A folder of their own, which appears whole."""
        staged = final.with_name(f".{final.name}.{os.getpid()}")
        with writing(final):
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
            for file in (*self.files(), *self.path.glob(PROBE_FILE)):
                shutil.copyfile(file, staged / file.name)
            publish(staged, final)

    def keep_in(self, final: Path) -> None:
        """Weights that are there already stay, since another run may stand on them."""
        if not final.exists():
            self.copy_to(final)

    def found_again(self) -> Self:
        """Their run may have been trained further since they were hashed."""
        if path := find_by_hash(self.path, self.sha256):
            return self if path == self.path else replace(self, path=path)
        raise UserError(f"the weights in {self.path} have been changed or removed since this command began")

    def tensor_files(self) -> list[Path]:
        return [path for path in self.files() if path.suffix == ".safetensors"]

    @cached_property
    def config(self) -> dict[str, Any]:
        """Weights come from anywhere, so this is read as a user's file."""
        return read_object(self.path / self.config_file)

    @cached_property
    def config_sha256(self) -> str:
        """Of the settings that decide what its tensors do, such as `lora_alpha`."""
        settings = {}
        for name, value in self.config.items():
            if value and name not in _NOT_THE_ADAPTERS_EFFECT:
                is_a_set = name in ("target_modules", "exclude_modules") and isinstance(value, list)
                settings[name] = sorted(value) if is_a_set else value
        return _json_sha256(settings)

    @property
    def key(self) -> str:
        """Equal only for weights that have the same effect."""
        return _json_sha256([self.sha256, self.config_sha256])


class Adapter(TrainedWeights):
    """A PEFT adapter."""

    config_file = ADAPTER_CONFIG
    patterns = (ADAPTER_WEIGHTS, ADAPTER_CONFIG)

    def underneath(self, base: Base) -> Base:
        return base

    @property
    def on_top(self) -> Self:
        return self

    def check_complete(self, saved: Shapes, live: Shapes) -> None:
        for name, shape in live.items():
            key = name.replace(".default.", ".")
            if (".lora_A.default." in name or ".lora_B.default." in name) and saved.get(key) != shape:
                raise UserError(f"the adapter saved in {self.path} lacks {key}, or has it in the wrong shape")

    @cached_property
    def shapes(self) -> Shapes:
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self.path / ADAPTER_WEIGHTS, "np") as tensors:
                return {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise UserError(f"the adapter in {self.path} is damaged: {error}") from None

    @property
    def rank(self) -> int:
        """The highest rank among its layers."""
        ranks_by_layer = self.config.get("rank_pattern") or {}
        return int(max([self.config.get("r", 1), *ranks_by_layer.values()]))


class FullWeights(TrainedWeights):
    """A model that was trained whole, and takes the place of its base."""

    config_file = "config.json"
    patterns = (
        _SHARDS, "model.safetensors.index.json", "config.json", "generation_config.json", "*.py",
        "tokenizer*", "chat_template.jinja", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt",
    )  # fmt: skip

    def underneath(self, base: Base) -> Base:
        return Base(str(self.path), trust_remote_code=base.trust_remote_code)

    @property
    def on_top(self) -> None:
        return None

    def check_complete(self, saved: Shapes, live: Shapes) -> None:
        """transformers may save tensors under other names, or in other groups, so only their sizes are compared."""
        if sum(map(math.prod, saved.values())) < sum(map(math.prod, live.values())):
            raise UserError(f"the model saved in {self.path} lacks some of its weights")


def find_by_hash(folder: Path, sha256: str) -> Path | None:
    """Weights that were in this folder. Their run keeps them, under their step, when it is trained further."""
    run = RunFolder(folder.parent)
    is_superseded = run.exists() and folder == run.adapter and not run.is_finished()
    saved = list(reversed(run.saved_weights().values())) if run.exists() else []
    for place in [*saved, folder] if is_superseded else [folder, *saved]:
        with suppress(UserError, OSError):
            if TrainedWeights.at(place).sha256 == sha256:
                return place
    return None


def keep_final_weights(run: RunFolder) -> None:
    """Before a run is trained further, or replaced by a copy that was. Another run may have begun from them."""
    if run.exists() and run.adapter.is_dir() and "finished_steps" in run.info():
        TrainedWeights.at(run.adapter).keep_in(run.kept_weights(run.info()["finished_steps"]))


def quantization_in(settings: Settings) -> Quantization | None:
    """That which a run's settings ask for."""
    if not settings.get("load_in_4bit"):
        return None
    kind: Quantization = settings.get("bnb_4bit_quant_type", "nf4") + (
        "-nested" if settings.get("use_bnb_nested_quant") else ""
    )
    return kind


@dataclass(frozen=True)
class Weights:
    """A base model, as it is or as trained."""

    base: Base
    trained: TrainedWeights | None = None

    @property
    def underneath(self) -> Base:
        """The model to load."""
        return self.trained.underneath(self.base) if self.trained else self.base

    @property
    def on_top(self) -> Adapter | None:
        """The adapter to apply to it, if any."""
        return self.trained.on_top if self.trained else None

    @classmethod
    def of_run(cls, run: RunFolder, checkpoint: int | None = None, name: str | None = None) -> Self:
        """What a run had made at a checkpoint, or at its end."""
        info = run.info()
        base = Base(
            name=info["settings"]["model_name_or_path"],
            revision=info.get("base_revision"),
            trust_remote_code=info["settings"].get("trust_remote_code", False),
            quantization=quantization_in(info["settings"]),
        )
        folder = run.adapter if checkpoint is None else run.checkpoint(checkpoint)
        return cls(base, TrainedWeights.at(folder, name))


def _json_sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def _remembered_sha256(path: Path, last_changed: int) -> str:
    """A process reads a file again only if it has changed."""
    return file_sha256(path)


def _sampled_hash(folder: Path) -> str:
    """A hash of samples from all along each file, since weights can run to many gigabytes."""
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES):
        size = path.stat().st_size
        stride = max(size // _SAMPLES_PER_FILE, _BYTES_PER_SAMPLE)
        with path.open("rb") as file:
            for offset in range(0, size, stride):
                file.seek(offset)
                digest.update(file.read(_BYTES_PER_SAMPLE))
    return digest.hexdigest()[:40]
