"""`target: own`: the model's own replies that the verifier accepts, thinking included, to be taught as references are.

Each training process has its share sampled by a process of its own, so that the engine's memory is all given back.
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TypedDict

from tracegym.core.errors import UserError
from tracegym.core.exits import Stopped, exit_status
from tracegym.core.files import read_json, write_json
from tracegym.core.hashing import digest
from tracegym.core.options import build
from tracegym.core.runs import RunFolder, Settings
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import Completion, open_engine
from tracegym.eval.results.responses import Responses
from tracegym.generators.stream import Example
from tracegym.models.hardware import device_type
from tracegym.models.renderer import Rendered
from tracegym.models.weights import TrainedWeights, Weights
from tracegym.replies.registry import reply_format
from tracegym.replies.thinking import end_of_thought
from tracegym.rewards.verdict import verify
from tracegym.train.checkpoints.stopping import StopRequests
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log
from tracegym.train.rollouts.sft_dataset import Problems

TRIES = 8
_OF_THE_LAUNCHER = ("ACCELERATE_", "TORCHELASTIC_", "MASTER_", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
_PAUSE = 0.2


class _Job(TypedDict):
    problems: Settings
    indices: list[int]
    sampling: Settings
    weights: str | None
    thinks: bool


def own_replies(
    config: Config, problems: Problems, count: int, start: Weights, folder: RunFolder, requests: StopRequests
) -> list[Rendered]:
    """One for each of the first problems. Where the model solved none of its tries, the one before is taught again."""
    from accelerate import PartialState
    from accelerate.utils import gather_object

    state = PartialState()
    renderer = config.renderer()
    job = _Job(
        problems=problems.settings(),
        indices=list(range(state.process_index, count, state.num_processes)),
        sampling=_sampling(config),
        weights=str(start.trained.path) if start.trained else None,
        thinks=renderer.thinks,
    )
    job_file = folder.path / "own_replies" / f"job-{state.process_index}.json"
    write_json(job_file, job)
    status = _run_alone(job_file, state.local_process_index, requests)
    if signal_number := max(gather_object([requests.signal_number()])):
        raise Stopped(signal_number)
    if any(gather_object([status])):
        raise UserError("the model's own replies could not be sampled; the line above says why")
    accepted = dict(gather_object(read_json(_accepted_file(job_file))["replies"]))
    if not accepted:
        raise UserError(
            f"target: the model solved none of {count} problems in {TRIES} tries, so it has no replies of its own to "
            "learn from; give it easier ones, or a larger max_completion_length"
        )
    log.info("The model solved %d of %d problems, and is taught its own replies to those.", len(accepted), count)
    taught = {
        index: renderer.as_sampled(problems.example(index).prompt, text, ended=True) for index, text in accepted.items()
    }
    replies = [taught[min(taught)]]
    for index in range(count):
        replies.append(taught.get(index, replies[-1]))
    return replies[1:]


def _sampling(config: Config) -> Settings:
    """An evaluation's keys for sampling as the run would."""
    base, grpo = config.base, config.grpo
    return {
        "model": base.name,
        "revision": base.revision,
        "trust_remote_code": base.trust_remote_code,
        "quantization": base.quantization,
        "engine": "vllm" if grpo["use_vllm"] and not base.quantization else "transformers",
        "dtype": config.model["dtype"] or "auto",
        "max_tokens": grpo["max_completion_length"],
        **{name: grpo[name] for name in ("chat_template_kwargs", "temperature", "top_p", "top_k", "min_p")},
        **{name: getattr(config.own, name) for name in ("chat_template", "system_prompt", "thinking_budget")},
    }


def _run_alone(job_file: Path, device: int, requests: StopRequests) -> int:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_LAUNCHER)}
    if device_type() == "cuda":
        listed = environment.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = listed.split(",")[device] if listed else str(device)
    with subprocess.Popen([sys.executable, "-m", __name__, str(job_file)], env=environment) as child:
        while child.poll() is None and not requests.signal_number():
            time.sleep(_PAUSE)
        child.terminate()
    return child.returncode


def _accepted_file(job_file: Path) -> Path:
    return job_file.with_name(job_file.name.replace("job", "accepted"))


def _sample(job_file: Path) -> None:
    """Every reply is stored as it arrives, so this resumes."""
    job: _Job = read_json(job_file)
    problems = Problems.of(job["problems"])
    config = build(EvalConfig, job["sampling"])
    trained = TrainedWeights.at(Path(job["weights"])) if job["weights"] else None
    unsolved = {index: problems.example(index) for index in job["indices"]}
    accepted = []
    with closing(open_engine(config, [trained] if trained else [])) as engine:
        log_file = job_file.with_name(f"{job_file.stem.replace('job', 'replies')}.jsonl")
        stored = Responses(log_file, engine, trained, must_differ=False)
        for attempt in range(1, TRIES + 1):
            asked = [config.request(each.prompt, digest(each.id, attempt) % 2**31) for each in unsolved.values()]
            for index, reply in zip(list(unsolved), stored.get(asked, f"own replies, try {attempt}"), strict=True):
                if _is_accepted(unsolved[index], reply, needs_a_thought=job["thinks"]):
                    accepted.append((index, reply.text))
                    del unsolved[index]
    write_json(_accepted_file(job_file), {"replies": accepted})


def _is_accepted(example: Example, reply: Completion, *, needs_a_thought: bool) -> bool:
    if reply.finish_reason != "stop" or (needs_a_thought and not end_of_thought(reply.text)):
        return False
    verdict = verify(example.problem, reply.text, finish_reason="stop", reply=example.reply)
    needs_a_proof = reply_format(example.reply).has_steps and example.problem.has_proof()
    return verdict.proved if needs_a_proof else verdict.correct


if __name__ == "__main__":
    sys.exit(exit_status(lambda: _sample(Path(sys.argv[1]))))
