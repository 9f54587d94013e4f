"""Checks of training in one process, and of what is then done with its adapter."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing

import torch
from safetensors.torch import load_file
from torch import Tensor

from tracegym.core.logs import read_log
from tracegym.core.runs import RunFolder
from tracegym.doctor.bench import STEPS, Bench, mean_gap
from tracegym.doctor.findings import Failed, Skipped, require_below
from tracegym.doctor.miniature import save_miniature, save_standard_miniature
from tracegym.eval.engines.engine import EngineOptions, Request, open_engine
from tracegym.eval.targets import prompt_config_of
from tracegym.models import fast_layers
from tracegym.models.decoder import Decoder, PrefixCache
from tracegym.models.loading import load_architecture, load_tokenizer
from tracegym.models.probe import PROBE_PROMPT
from tracegym.models.tree import padded
from tracegym.models.weights import TrainedWeights, Weights
from tracegym.release.folder import release_run
from tracegym.release.source import ReleaseOptions
from tracegym.train.config import load_config
from tracegym.train.run import open_trainer, run
from tracegym.train.trl_adapter import fast_path
from tracegym.train.trl_adapter.batches import Batch
from tracegym.train.trl_adapter.loading import grpo_arguments
from tracegym.train.trl_adapter.trainers import RolloutTrainer

Tokens = Sequence[Sequence[int]]

# Each is a share of the whole vector's length.
_GRADIENT_ROUNDING = 1e-3
_HALF_GRADIENT_ROUNDING = 0.2
_RESUME_ROUNDING = 0.1  # A GPU adds in no fixed order.


def check_model(bench: Bench) -> str:
    if bench.recipe:
        base = load_config({"output_dir": "unused"} | bench.recipe).base
        save_miniature(load_architecture(base), load_tokenizer(base), bench.model)
    else:
        save_standard_miniature(bench.model)
    config = bench.config()
    renderer = config.renderer()
    reply = renderer.demonstration("?", "YES").reply
    if not renderer.text(reply).rstrip().endswith("YES") or not renderer.end_tokens & set(reply):
        raise Failed(f"the chat template makes the reply YES into {renderer.tokenizer.decode(reply)!r}")
    return f"a tiny random {load_architecture(config.base).model_type}, whose template writes and ends a reply"


def check_training(bench: Bench) -> str:
    run(bench.config())
    norms = [row["grad_norm"] for row in read_log(bench.run.metrics) if "loss" in row]
    if not any(norms):
        raise Failed("no step had a gradient")
    return f"a warm start and {len(norms)} steps of GRPO, in {bench.probe()['dtype']}"


def check_gradients(bench: Bench) -> str:
    with _trainer(bench) as fast:
        if not fast.shares_loss:
            raise Skipped(f"the stock path runs, because {fast_path.why_stock_loss(fast, shared_prompt=True)}")
        batch = _batch(*_rollouts(fast), fast.accelerator.device)
        found = _gradient(fast, batch)
    with _trainer(bench, shared_prompt=False) as stock:
        expected = _gradient(stock, batch)
    limit = _HALF_GRADIENT_ROUNDING if bench.is_half_precision() else _GRADIENT_ROUNDING
    gap = float((found - expected).norm() / expected.norm())
    how = "with flash attention, " if fast.scorer.uses_flash else ""
    return require_below(gap, limit, how + "the shared-prompt gradient is {} from TRL's own, as a share")


def check_sampler(bench: Bench) -> str:
    with _trainer(bench) as trainer, torch.no_grad():
        if not trainer.shares_sampling:
            raise Skipped("TRL's own sampler runs, on the stock path")
        prompts, replies = _rollouts(trainer)
        scored = trainer.scorer.of_replies(trainer.model, prompts, replies).log_probs.tolist()
        with trainer.accelerator.autocast(), fast_layers.decoding(trainer.model):
            sampled = _decoded_log_probs(trainer.model, prompts, replies)
    return require_below(mean_gap(sampled, scored), bench.rounding(), "its log-probabilities are {} from the trainer's")


def check_resume(bench: Bench) -> str:
    """A copy of the run loses its last step, and takes it again."""
    copy = RunFolder(shutil.copytree(bench.run.path, bench.folder / "resumed"))
    shutil.rmtree(copy.adapter)
    shutil.rmtree(copy.checkpoint(STEPS))
    run(bench.config("resumed"))
    before, whole, resumed = (
        _flat(tensor for file in TrainedWeights.at(folder).tensor_files() for tensor in load_file(file).values())
        for folder in (bench.run.checkpoint(STEPS - 1), bench.run.adapter, copy.adapter)
    )
    if torch.equal(resumed, whole):
        return "a resumed run ends with the same bits"
    gap = float((resumed - whole).norm() / (whole - before).norm())
    return require_below(gap, _RESUME_ROUNDING, "a resumed step is {} from the unbroken one, as a share")


def check_evaluation(bench: Bench) -> str:
    return compare_with_run(bench, "transformers", bench.rounding(), dtype=bench.probe()["dtype"])


def compare_with_run(bench: Bench, engine_name: str, limit: float, **options: object) -> str:
    """An engine must give the trained model's log-probabilities with the adapter, and others without it."""
    config = bench.config()
    adapter = TrainedWeights.at(bench.run.adapter)
    values = {"trust_remote_code": config.base.trust_remote_code, **prompt_config_of(config.settings)}
    del values["thinking_budget"]
    asked = EngineOptions(model=str(bench.model), engine=engine_name, **values, **options)  # type: ignore[arg-type]
    requests = [Request(PROBE_PROMPT, max_tokens=4), Request("?", max_tokens=4)]
    with closing(open_engine(asked, [adapter])) as engine:
        engine.expect(requests)
        plain = engine.log_probs(PROBE_PROMPT, None) or []
        adapted = engine.log_probs(PROBE_PROMPT, adapter) or []
        if len(list(engine.generate(requests, adapter))) < len(requests):
            raise Failed("a request got no reply")
    expected = bench.probe()["log_probs"][: len(adapted)]
    gap = mean_gap(adapted, expected)
    effect = mean_gap(plain, expected)
    if not gap < effect / 2:
        raise Failed(f"the adapter is not applied as trained: it is {gap:.1e} from the run, and the base {effect:.1e}")
    return require_below(gap, limit, f"the adapter moves log-probabilities by {effect:.1e}, to {{}} from the run's")


def check_release(bench: Bench) -> str:
    release_run(bench.run, bench.folder / "release", ReleaseOptions(base_model=bench.model.name))
    return "reloaded, the weights give the run's log-probabilities"


def _trainer(bench: Bench, *, shared_prompt: bool = True) -> AbstractContextManager[RolloutTrainer]:
    """One that holds the trained adapter."""
    config = bench.config("unused", shared_prompt=shared_prompt)
    return open_trainer(config, grpo_arguments(config), config.renderer(), Weights.of_run(bench.run))


def _rollouts(trainer: RolloutTrainer) -> tuple[Tokens, Tokens]:
    """The prompts and the replies of two groups."""
    groups = trainer.collector.collect(step=0).groups
    completions = [completion for group in groups for completion in group.completions]
    return [each.prompt_tokens for each in completions], [each.tokens for each in completions]


def _batch(prompts: Tokens, replies: Tokens, device: torch.device) -> Batch:
    """With a random advantage for each token."""
    backwards, is_prompt = padded([prompt[::-1] for prompt in prompts], device)
    reply_ids, is_reply = padded(replies, device)
    return {
        "prompt_ids": backwards.flip(1),
        "prompt_mask": is_prompt.flip(1).long(),
        "completion_ids": reply_ids,
        "completion_mask": is_reply.long(),
        "advantages": torch.randn(reply_ids.shape, device=device),
        "num_items_in_batch": is_reply.sum(),
    }


def _gradient(trainer: RolloutTrainer, batch: Batch) -> Tensor:
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    with trainer.accelerator.autocast():
        loss = trainer.compute_loss(trainer.model, batch)
    loss.backward()
    return _flat(parameter.grad for parameter in trainer.model.parameters() if parameter.grad is not None)


def _decoded_log_probs(model: torch.nn.Module, prompts: Tokens, replies: Tokens) -> list[float]:
    """Of every reply's tokens, end to end, as the sampler sees them: a token at a time."""
    decoder = Decoder(model, prompts, PrefixCache.compute(model, prompts[0][:1]))
    branch_of_row = dict(enumerate(decoder.first_branches))
    found: list[list[float]] = [[] for _ in replies]
    for place in range(max(map(len, replies))):
        scores = decoder.logits.float().log_softmax(dim=-1)
        going_on = [row for row in branch_of_row if place < len(replies[row])]
        for row in going_on:
            found[row].append(float(scores[branch_of_row[row], replies[row][place]]))
        decoder.advance([branch_of_row[row] for row in going_on], [replies[row][place] for row in going_on])
        branch_of_row = {row: branch for branch, row in enumerate(going_on)}
    return [score for row in found for score in row]


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().float().flatten().cpu() for tensor in tensors])
