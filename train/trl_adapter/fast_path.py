"""Where the shared-prompt path gives exactly TRL's numbers. Each function gives the reason against it, or None."""

import torch
import transformers
import trl

from tracegym.models.tree import why_no_tree
from tracegym.train.monitoring.messages import log
from tracegym.train.trl_adapter.options import filters_tokens


def why_stock_loss(trainer: trl.GRPOTrainer | trl.SFTTrainer, shared_prompt: bool) -> str | None:
    config = trainer.model.config
    if not shared_prompt:
        return "shared_prompt is false"
    if reason := why_no_tree(config):
        return reason
    if config._attn_implementation != "sdpa":
        return f"the attention implementation is {config._attn_implementation}, not sdpa"
    if trainer.aux_loss_enabled:
        return "the experts' balancing loss counts a prompt once for each reply; router_aux_loss_coef: 0 drops it"
    args = trainer.args
    if getattr(args, "use_vllm", False) and args.vllm_importance_sampling_correction and filters_tokens(vars(args)):
        return "under top_k, top_p or min_p, each token is scored among those that vLLM chose from"
    if _is_noisy(trainer):
        return "dropout needs a different mask for each reply"
    if trainer.is_fsdp_enabled or trainer.args.torch_compile:
        return "it has not been shown exact under FSDP or torch.compile"
    return None


def why_stock_sampling(args: trl.GRPOConfig) -> str | None:
    if args.use_vllm:
        return "vLLM samples"
    if args.repetition_penalty != 1:
        return "repetition_penalty is set"
    if transformers.integrations.is_deepspeed_zero3_enabled() and not args.ds3_gather_for_generation:
        return "ds3_gather_for_generation is false"
    others = ("generation_kwargs", "cache_implementation", "use_transformers_continuous_batching")
    return next((f"{name} is set" for name in others if getattr(args, name)), None)


def why_every_group(args: trl.GRPOConfig) -> str | None:
    """The reason that replies with no advantage cannot be left out of the loss."""
    if args.beta or args.entropy_coef or args.use_adaptive_entropy:
        return "the KL or entropy term gives them a gradient"
    if args.loss_type == "bnpo" or args.top_entropy_quantile < 1:
        return "bnpo and top_entropy_quantile count their tokens"
    return None


def weighs_tokens_alone(args: trl.GRPOConfig) -> bool:
    """Whether a token's loss is the same however many tokens follow it, so that an end with no advantage can go."""
    corrects_whole_replies = args.vllm_importance_sampling_mode.startswith("sequence")
    return (
        args.loss_type in ("dapo", "dr_grpo", "cispo")
        and args.importance_sampling_level == "token"
        and args.off_policy_mask_threshold is None
        and not (args.use_vllm and args.vllm_importance_sampling_correction and corrects_whole_replies)
    )


def announce(stock_loss: str | None, stock_sampling: str | None, every_group: str | None) -> None:
    if stock_loss:
        log.info("Using TRL's stock path, because %s.", stock_loss)
        return
    if stock_sampling:
        log.info("Using the shared-prompt path for the loss; not for sampling, because %s.", stock_sampling)
    else:
        log.info("Using the shared-prompt path for the loss and for sampling.")
    if every_group:
        log.info("Flat groups are not skipped, because %s.", every_group)
    else:
        log.info("Flat groups are skipped.")


def _is_noisy(trainer: transformers.Trainer) -> bool:
    dropouts = [module.p for module in trainer.model.modules() if isinstance(module, torch.nn.Dropout)]
    attention_dropout = getattr(trainer.model.config.get_text_config(), "attention_dropout", 0)
    return any([*dropouts, attention_dropout, trainer.args.neftune_noise_alpha])
