"""vLLM in the trainer's own process. TRL samples from it and sends it the weights, and we start and end it."""

import os
from collections.abc import Callable
from typing import Any

import torch.distributed
import trl
from trl.generation.vllm_generation import VLLMGeneration
from trl.trainer.utils import ensure_master_addr_port

from tracegym.core.pool import free_port
from tracegym.train.trl_adapter.options import filters_tokens

_MOST_BATCHED_TOKENS = 4096  # More would make vLLM think that its share of the GPU is too small.


class ColocatedVllm(VLLMGeneration):  # type: ignore[misc]
    """TRL's own start takes no revision, no word that images are unused, and nothing to shut the engine down with."""

    def __init__(self, trainer: trl.GRPOTrainer, start_vllm: Callable[..., Any]) -> None:
        args = trainer.args
        self._start_vllm = start_vllm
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
        self.llm = self._start_vllm(
            model=self.model.name_or_path,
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
        self._llm_weights_sleeping = self.enable_sleep_mode
        if self.enable_sleep_mode:
            self.llm.sleep(level=2)
        accelerator.wait_for_everyone()
