"""What training and evaluation must do alike with a model: its precision, its prompts and its adapter."""

import ctypes
import hashlib
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError

ADAPTER_WEIGHTS = "adapter_model.safetensors"
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# Some chat templates state today's date, so models evaluated on different days would get different prompts.
_TEMPLATE_DATE = datetime(2026, 1, 1)


def best_dtype() -> str:
    """bfloat16 where the hardware has instructions for it. Elsewhere it is far slower than float32."""
    import torch

    if torch.cuda.is_available():  # type: ignore[attr-defined,unused-ignore]
        fast = torch.cuda.is_bf16_supported(including_emulation=False)  # type: ignore[attr-defined,unused-ignore]
    else:
        cpu = Path("/proc/cpuinfo")
        fast = cpu.exists() and bool({"avx512_bf16", "amx_bf16"} & set(cpu.read_text().split()))
    return "bfloat16" if fast else "float32"


def keep_freed_memory() -> None:
    """On a CPU, glibc gives each large tensor back to the system, and the next step faults it in again."""
    import torch

    if platform.libc_ver()[0] == "glibc" and not torch.accelerator.is_available():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextmanager
def loading(model: str) -> Iterator[None]:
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


def hub_commit(model: str, revision: str | None) -> str | None:
    """The commit that a branch or tag of a Hub model stands for now. A folder has none."""
    from transformers.utils.hub import cached_file, extract_commit_hash

    if Path(model).is_dir():
        return None
    with loading(model):
        commit: str | None = extract_commit_hash(cached_file(model, "config.json", revision=revision), None)
    return commit


def load_tokenizer(model: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    with loading(model):
        tokenizer = AutoTokenizer.from_pretrained(model, padding_side="left", **options)
    if not tokenizer.chat_template:
        raise UserError(f"the model {model!r} has no chat template; use an instruction-tuned model")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def prompt_ids(tokenizer: Any, prompts: Sequence[str], template_options: dict[str, Any] | None) -> list[list[int]]:
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    options = {"strftime_now": _TEMPLATE_DATE.strftime} | (template_options or {})
    encoded = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=True, **options)
    return list(encoded["input_ids"])


def reply_prefix(tokenizer: Any, template_options: dict[str, Any] | None) -> str:
    """`<think>` if the chat template opens it. Put before a reply, it keeps unfinished thought from counting."""
    opening = tokenizer.decode(prompt_ids(tokenizer, ["?"], template_options)[0])
    return "<think>" if opening.rstrip().endswith("<think>") else ""


def reply_text(tokenizer: Any, ids: Sequence[int]) -> str:
    """Decode a reply without its special tokens, except for thinking tags, which some tokenizers count as special."""
    hidden = set(tokenizer.all_special_ids) | {i for i, t in tokenizer.added_tokens_decoder.items() if t.special}
    shown = [i for i in ids if i not in hidden or "think" in tokenizer.convert_ids_to_tokens(i).lower()]
    return str(tokenizer.decode(shown, clean_up_tokenization_spaces=False))


def adapter_hash(folder: Path) -> str:
    if not (folder / ADAPTER_WEIGHTS).is_file():
        raise UserError(f"{folder} is not an adapter: it has no {ADAPTER_WEIGHTS}")
    with (folder / ADAPTER_WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
