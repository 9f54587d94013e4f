"""Put one problem to a run and to its baseline, and show what each replies."""

import textwrap
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from tracegym.core.errors import UserError, located, printable
from tracegym.eval.benchmarks.benchmark import Benchmark, Item
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import NOT_SCORED, Completion, open_engine
from tracegym.eval.results.records import Result
from tracegym.eval.targets import Target, as_trained, lineage
from tracegym.generators.entries import hardest_entry

_MAX_TOKENS = 512


@dataclass(frozen=True)
class _Example:
    prompt: str
    graded_by: tuple[Benchmark, Item] | None = None


def try_run(folder: Path, task: str | None, prompt: str | None, config: EvalConfig) -> Iterator[str]:
    """The text to show, a part at a time. With neither `task` nor `prompt`, the run's own first task is asked."""
    *earlier, trained = lineage(folder)
    if task and prompt:
        raise UserError("give a task or --prompt, and not both")
    config = as_trained(replace(config, max_tokens=config.max_tokens or _enough_for(trained)), [trained])
    example = _Example(prompt) if prompt else _drawn(task or _own_task(trained), config)
    yield _section("The prompt", example.prompt)
    if example.graded_by:
        yield _section("The answer", str(example.graded_by[1].target))

    models = {earlier[-1].name if earlier else config.name: trained.baseline, trained.name: trained.weights.trained}
    request = config.request(example.prompt, config.seed)
    adapters = [adapter for adapter in models.values() if adapter]
    with closing(open_engine(config, adapters)) as engine:
        for name, adapter in models.items():
            [(_, reply)] = engine.generate([request], adapter)
            yield _section(f"{name}{_verdict(example, reply)}", reply.text)


def _enough_for(trained: Target) -> int:
    limit: int = trained.run.info()["settings"].get("max_completion_length", 0) if trained.run else 0
    return max(limit, _MAX_TOKENS)


def _own_task(trained: Target) -> dict[str, Any]:
    if trained.run is None:
        raise UserError("an adapter does not say what it was trained on; name a task, or give --prompt")
    return hardest_entry(trained.run.info()["settings"]["tasks"][0])


def _drawn(entry: object, config: EvalConfig) -> _Example:
    with located("task"):
        benchmark, *_ = read_benchmarks([entry], limit=1)
        (_, items), *_ = load_columns([replace(benchmark, seed=config.seed)], config.wording).values()
    return _Example(items[0].prompt, (benchmark, items[0]))


def _verdict(example: _Example, reply: Completion) -> str:
    if reply.finish_reason in NOT_SCORED:
        return f": no reply, since such requests {NOT_SCORED[reply.finish_reason]}"
    remarks = ["cut off"] if reply.finish_reason == "length" else []
    if example.graded_by:
        benchmark, item = example.graded_by
        remarks = [*_remarks(cast(Result, benchmark.grade(item, reply))), *remarks]
    return f": {', '.join(remarks)}" if remarks else ""


def _remarks(grade: Result) -> Iterator[str]:
    if not grade["parsed"]:
        yield "no answer"
    else:
        yield "right" if grade["correct"] else "wrong"
    if grade.get("steps"):
        yield "proved" if grade["proved"] else "not proved"
    if bad_step := grade.get("bad_step"):
        yield f"step {bad_step['number']} is {bad_step['kind']} ({bad_step['reason']})"


def _section(title: str, text: str) -> str:
    body = "\n".join(map(printable, text.splitlines()))
    return f"{printable(title)}\n{textwrap.indent(body, '    ')}\n"
