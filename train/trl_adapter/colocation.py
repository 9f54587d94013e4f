"""vLLM in the trainer's own process. TRL samples from it. We start and end it, and send it the adapter."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import peft
import torch.distributed
import trl
from safetensors.torch import save_file
from trl.distributed import DistributedBackend
from trl.generation.vllm_generation import VLLMGeneration
from trl.trainer.utils import ensure_master_addr_port

from tracegym.core.pool import free_port
from tracegym.models.vllm_host import generate, rank_that_holds
from tracegym.train.trl_adapter.options import filters_tokens

_MOST_BATCHED_TOKENS = 4096  # More would make vLLM think that its share of the GPU is too small.


class _Llm:
    """Stands in for vLLM's `LLM` before TRL, whose calls know neither of an adapter nor of stopping a reply."""

    def __init__(self, llm: Any, *, can_stop: bool) -> None:
        self.lora: Any = None
        self.stops: Sequence[Callable[[list[int]], bool] | None] = ()
        """One for each prompt of the next call."""
        self._llm = llm
        self._can_stop = can_stop

    def __getattr__(self, name: str) -> Any:
        return getattr(self._llm, name)

    def generate(self, prompts: Sequence[dict[str, list[int]]], sampling_params: Any, **_: object) -> list[Any]:
        def may_stop(number: int, reply: list[int]) -> bool:
            stop = self.stops[number] if self._can_stop else None
            return bool(stop and stop(reply))

        requests = [(prompt["prompt_token_ids"], sampling_params) for prompt in prompts]
        outputs = dict(generate(self._llm, requests, self.lora, may_stop))
        return [outputs[number] for number in range(len(prompts))]


def _vllm_can_apply(model: Any) -> bool:
    """Any other adapter is merged into vLLM's weights, which rounds a part of a small update away."""
    if not isinstance(model, peft.PeftModel) or getattr(model, "is_loaded_in_4bit", False):
        return False
    lora = model.peft_config["default"]
    beyond_plain = (lora.use_dora, lora.modules_to_save, lora.target_parameters, lora.alpha_pattern, lora.rank_pattern)
    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    has_a_kernel = model.dtype != torch.float32 or model.device.type == "cpu"
    return has_a_kernel and lora.bias == "none" and not any([*beyond_plain, *(hasattr(end, "lora_A") for end in ends)])


class ColocatedVllm(VLLMGeneration):  # type: ignore[misc]
    """TRL's own start takes no revision, no word that images are unused, and nothing to shut the engine down with."""

    def __init__(self, trainer: trl.GRPOTrainer, start_vllm: Callable[..., Any]) -> None:
        args = trainer.args
        self._start_vllm = start_vllm
        self.sends_adapter = _vllm_can_apply(trainer.model) and not trainer.is_fsdp_enabled
        self._adapters = TemporaryDirectory(prefix="tracegym-adapter-")
        of_vllm = ("structured_outputs_regex", "tensor_parallel_size", "gpu_memory_utilization", "max_model_length")
        of_sampling = ("repetition_penalty", "temperature", "top_p", "top_k", "min_p", "max_completion_length")
        super().__init__(
            trainer.model,
            trainer.accelerator,
            trainer.processing_class,
            **{name: getattr(args, f"vllm_{name}") for name in (*of_vllm, "enable_sleep_mode", "model_impl")},
            **{name: getattr(args, name) for name in (*of_sampling, "trust_remote_code")},
            max_num_seqs=args.per_device_train_batch_size * args.vllm_tensor_parallel_size * args.steps_per_generation,
            generation_kwargs={"stop_token_ids": trainer.eos_token_ids, **(args.generation_kwargs or {})},
            return_sampling_mask=args.vllm_importance_sampling_correction and filters_tokens(vars(args)),
        )

    def _init_vllm(self) -> None:
        accelerator = self.accelerator
        if self.tensor_parallel_size > 1:
            self.tp_group, _ = torch.distributed.new_subgroups(self.tensor_parallel_size)  # type: ignore[no-untyped-call]
        os.environ.update(
            RANK=str(accelerator.process_index),
            LOCAL_RANK=str(accelerator.local_process_index),
            WORLD_SIZE=str(accelerator.num_processes),
        )
        os.environ.setdefault("MASTER_PORT", str(free_port()))  # TRL would try the same one first in every run.
        ensure_master_addr_port()
        all_tokens = self.max_num_seqs * (self.max_model_length or _MOST_BATCHED_TOKENS)
        rank = rank_that_holds(self.model.peft_config["default"].r) if self.sends_adapter else None
        llm = self._start_vllm(
            model=self.model.name_or_path,
            dtype=str(self.model.dtype).removeprefix("torch."),
            **{"enable_lora": True, "max_lora_rank": rank} if rank else {},
            distributed_executor_backend="external_launcher",
            tensor_parallel_size=self.tensor_parallel_size,
            seed=accelerator.process_index // self.tensor_parallel_size,
            gpu_memory_utilization=self.gpu_memory_utilization,
            max_model_len=self.max_model_length,
            max_num_seqs=self.max_num_seqs,
            max_num_batched_tokens=min(all_tokens, _MOST_BATCHED_TOKENS),
            logprobs_mode="processed_logprobs",
            return_sampling_mask=self.return_sampling_mask,
            enable_sleep_mode=self.enable_sleep_mode,
            model_impl=self.model_impl,
            trust_remote_code=self.trust_remote_code,
        )
        # Processes that share one model would have to agree on each stop, and only a whole reply has its candidates.
        self.llm = _Llm(llm, can_stop=self.tensor_parallel_size == 1 and not self.return_sampling_mask)
        if self.sends_adapter:  # TRL's sleep drops the weights, to send them again. These wait in the CPU's memory.
            vars(self.llm)["sleep"] = lambda level: llm.sleep(level=1)
        self._llm_weights_sleeping = self.enable_sleep_mode
        if self.enable_sleep_mode:
            self.llm.sleep(level=2)
        accelerator.wait_for_everyone()

    def sync_weights(self) -> None:
        """In half precision, a small update survives in the adapter, and not in its sum with the weights."""
        if not self.sends_adapter:
            super().sync_weights()
            return
        from vllm.lora.request import LoRARequest

        if self._llm_weights_sleeping:
            torch.cuda.empty_cache()
            self.llm.wake_up(tags=["weights"])
            self._llm_weights_sleeping = False
        number = 1
        if earlier := self.llm.lora:
            self.llm.llm_engine.remove_lora(earlier.lora_int_id)
            number += earlier.lora_int_id
        self._save_adapter(Path(self._adapters.name))
        self.llm.lora = LoRARequest(f"update-{number}", number, self._adapters.name)
        self.llm.reset_prefix_cache()

    def _save_adapter(self, folder: Path) -> None:
        trained = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        with DistributedBackend(self.accelerator).gather_params(list(trained.values())):
            tensors = {name: weight.detach().to("cpu", copy=True) for name, weight in trained.items()}
        named = peft.get_peft_model_state_dict(self.model, tensors, save_embedding_layers=False)
        save_file(named, folder / "adapter_model.safetensors")
        self.model.peft_config["default"].save_pretrained(str(folder))
