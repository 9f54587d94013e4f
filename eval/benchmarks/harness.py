"""lm-evaluation-harness's tasks as benchmarks. It writes the prompts, and scores the answers that our engines give."""

import importlib.metadata
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, cast

from tracegym.core.errors import UserError, brief, located, unknown, warn
from tracegym.core.hashing import digest
from tracegym.core.options import knob
from tracegym.eval.benchmarks import harness_tasks
from tracegym.eval.benchmarks.benchmark import Answer, Benchmark, Item, reply_fields, seed_of
from tracegym.eval.benchmarks.harness_scores import Metric
from tracegym.eval.benchmarks.harness_tasks import Instance, Task, prompt_of, scored
from tracegym.eval.benchmarks.likelihoods import Marks, Options, log_prob_of
from tracegym.eval.config import MAX_TOKENS, EvalConfig
from tracegym.eval.engines.engine import Completion, Continuation, Request
from tracegym.eval.engines.prompts import Prompt, as_json, begins_a_turn, outside_thinking
from tracegym.eval.graders.grade import Grade
from tracegym.eval.results.units import SHARE
from tracegym.replies.thinking import has_thinking, without_thinking

_GENERATION = "generate_until"
_DOCUMENT = "loglikelihood_rolling"
_SAMPLING = ("top_p", "top_k", "min_p", "presence_penalty")
_CHANGE_NOTHING = {"num_beams": 1, "repetition_penalty": 1, "frequency_penalty": 0, "skip_special_tokens": True}
_NOTHING_FOUND = "[invalid]"
_IMPOSSIBLE = -500.0  # A log-probability.
_DIGITS = 12


@dataclass(frozen=True)
class _Loaded:
    """One task, with the filter and the metric that make its column."""

    name: str
    task: Task
    filter: str
    metric: Metric
    is_chat: bool


@dataclass(frozen=True, kw_only=True)
class _Document(Item):
    loaded: _Loaded = field(compare=False)
    instances: Sequence[Instance] = field(compare=False)

    def fingerprint(self) -> str:
        """It covers the options too."""
        asked = [
            (as_json(prompt_of(each.args[0], is_chat=self.loaded.is_chat)), *each.args[1:]) for each in self.instances
        ]
        return f"{digest(repr(asked), self.target):032x}"[:_DIGITS]


@dataclass(frozen=True, kw_only=True)
class LmEval(Benchmark):
    label = "lm_eval"

    task: str = knob("", "the name of a task, a group or a tag of lm-evaluation-harness")
    include_path: str | None = knob(None, "a folder of your own tasks")
    by_group: bool = knob(True, "make each task of a group a column of its own")
    shots: int | None = knob(None, "worked examples; unset, the task's num_fewshot", low=0)
    metric: str | None = knob(None, "unset, exact_match, acc or bits_per_byte, or else the first")
    filter: str | None = knob(None, "the task's way to extract an answer; unset, its first")
    apply_chat_template: bool | None = knob(None, "unset, prompts are plain text, as in the harness")
    fewshot_as_multiturn: bool = knob(True, "with a chat template, make each worked example two turns")
    confirm_run_unsafe_code: bool = knob(False, "allow a task that runs the model's code, with no sandbox")
    metadata: dict[str, Any] | None = knob(None, "what the harness's --metadata gives a task")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.task:
            raise UserError("set task to the name of one of lm-evaluation-harness's tasks")
        if self.scoring not in ("generated", "likelihood"):
            raise UserError(
                f"scoring: a harness task is scored by its own metric or by likelihood, not by {self.scoring}"
            )

    def title(self) -> str:
        return self.name or self._named(self.task)

    def _named(self, task: str) -> str:
        return "/".join(filter(None, ["lm-eval", task, self.filter, self.metric]))

    def _column_of(self, item: Item) -> str:
        if not (self.by_group and item.group):
            return self.title() + self._suffix()
        return f"{self.name}/{item.group}" if self.name else self._named(item.group) + self._suffix()

    def settings_of(self, items: Sequence[Item]) -> dict[str, str]:
        tasks = [item.loaded for item in items if isinstance(item, _Document)]
        return self.settings() | {
            "lm_eval": importlib.metadata.version("lm_eval"),
            "metric": _listed(each.metric.name for each in tasks),
            "filter": _listed(each.filter for each in tasks),
            "prompts": "chat" if self.apply_chat_template else "plain text",
        }

    def all_items(self) -> Iterator[Item]:
        return iter(self._items)

    def _check_gold_answers(self, items: Iterable[Item]) -> None:
        """Each task scored a made-up answer as it was loaded."""

    def grade(self, item: Item, reply: Completion) -> Grade:
        raise UserError("a task of lm-evaluation-harness can be asked only by `tracegym eval`")

    # Loading

    def _running(self, doing: str) -> AbstractContextManager[None]:
        return harness_tasks.running(doing, allows_code=self.confirm_run_unsafe_code)

    @cached_property
    def _items(self) -> list[_Document]:
        tasks = harness_tasks.load_tasks(
            self.task, self.include_path, self.metadata, allows_code=self.confirm_run_unsafe_code
        )
        items: list[_Document] = []
        with self._running("build its prompts"):
            for name, task in tasks.items():
                with located(name) if name != self.task else nullcontext():
                    items += self._items_of(name, task)
        metrics = {item.loaded.metric: item.loaded.name for item in items}
        if not self.by_group and len(metrics) > 1:
            differing = " and ".join(f"{metric.name} in {name}" for metric, name in list(metrics.items())[:2])
            raise UserError(f"by_group: its tasks have different metrics ({differing}), so they cannot be one column")
        if not any(map(_generates, items)):
            self.refuse_decoding("the task generates nothing")
        elif self.apply_chat_template is None:
            warn(f"{self.title()} is asked as plain text; for a chat model set apply_chat_template to true, else false")
        return items

    def _items_of(self, name: str, task: Task) -> Iterator[_Document]:
        is_chat = bool(self.apply_chat_template)
        documents = harness_tasks.documents_of(
            task, self.shots, is_chat=is_chat, is_multiturn=self.fewshot_as_multiturn
        )
        filters = harness_tasks.filters_of(task)
        if self.filter and self.filter not in filters:
            raise unknown("filter", self.filter, filters)
        filter = self.filter or next(iter(filters))
        first = next(iter(documents.values()))
        made_up = [[_made_up_response(instance, place)] * instance.repeats for place, instance in enumerate(first)]
        [(_, example)] = scored(task, filter, [first], made_up)
        loaded = _Loaded(name, task, filter, Metric.choose(self.metric, example, task.higher_is_better()), is_chat)
        is_a_choice = task.OUTPUT_TYPE == "multiple_choice"
        if self.scoring == "likelihood" and is_a_choice and loaded.metric.measure.unit != SHARE:
            raise UserError(f"scoring: its metric, {loaded.metric.name}, does not tell which option is right")
        code = harness_tasks.code_hash(task, self.include_path)
        group = "" if name == self.task else name
        for number, instances in documents.items():
            target = task.doc_to_target(instances[0].doc)
            yield _Document(
                id=str(number) if self.by_group or not group else f"{name}-{number}",
                question=str(instances[0].args[0]),
                target=None if instances[0].request_type == _DOCUMENT else _plain(target),
                group=group,
                options=_count_options(task, instances) if is_a_choice else None,
                fields={"checker": code} if code else {},
                loaded=loaded,
                instances=instances,
            )

    # Asking

    def can_be_scored(self, item: Item) -> bool:
        return self.scoring == "generated" or bool(item.options)

    def requests(self, item: Item, config: EvalConfig, sample: int, column: str) -> list[Request | Continuation]:
        assert isinstance(item, _Document)
        family = f"{column} {item.loaded.name}"
        requests: list[Request | Continuation] = []
        for instance in item.instances:
            text, *further = instance.args
            prompt = prompt_of(text, is_chat=item.loaded.is_chat)
            for repeat in range(instance.repeats):
                if instance.request_type == _GENERATION:
                    seed = seed_of(config.seed, item.id, text, sample, repeat)
                    requests.append(self._with_decoding(prompt, further[0], config, seed, family))
                elif instance.request_type == _DOCUMENT:
                    requests.append(
                        Continuation(None, text, family, context=config.context_limit, with_added_tokens=True)
                    )
                else:
                    requests.append(Continuation(prompt, further[0], family))
        return requests

    def _with_decoding(
        self, prompt: Prompt, given: dict[str, Any], config: EvalConfig, seed: int, family: str
    ) -> Request:
        """The task's own decoding holds, unless the entry or the evaluation asks for another."""
        own = harness_tasks.decoding_in(given)
        for name, value in own.items():
            is_known = name in ("until", "max_gen_toks", "do_sample", "temperature", *_SAMPLING)
            if not is_known and _CHANGE_NOTHING.get(name) != value:
                raise UserError(f"its generation_kwargs have {name}: {brief(value)}, which our engines cannot follow")
        leaves_room_to_think = config.thinking_budget or (config.max_tokens or 0) > MAX_TOKENS
        keeps_its_length = not self.max_tokens and not (leaves_room_to_think and begins_a_turn(prompt))
        request = config.request(prompt, seed, own["max_gen_toks"] if keeps_its_length else None, family)
        request = replace(request, stop=tuple(filter(None, own["until"])))
        if not own["do_sample"] or config.temperature != 0 or self.temperature is not None:
            return request
        sampling = {name: own[name] for name in _SAMPLING if name in own and getattr(self, name) is None}
        return replace(request, temperature=own.get("temperature", 1.0), **sampling)

    # Scoring

    def marks(self, answers: Sequence[Answer], stored: Path) -> list[Marks]:
        by_task: dict[str, dict[int, tuple[_Document, Sequence[Completion]]]] = defaultdict(dict)
        for place, (item, replies) in enumerate(answers):
            assert isinstance(item, _Document)
            by_task[item.loaded.name][place] = item, replies
        marks: dict[int, Marks] = {}
        with self._running("score the answers"):
            for of_task in by_task.values():
                marks.update(zip(of_task, self._marks_in_one_task(list(of_task.values())), strict=True))
        thoughts = [
            reply for item, replies in answers if self.apply_chat_template for reply in replies
            if reply.finish_reason == "length" and without_thinking(reply.text).still_thinking
        ]  # fmt: skip
        if thoughts:
            warn(f"{self.title()}: {len(thoughts)} replies were cut off while thinking; set its max_tokens higher")
        return [marks[place] for place in range(len(answers))]

    def _marks_in_one_task(self, answers: Sequence[tuple[_Document, Sequence[Completion]]]) -> Iterator[Marks]:
        if self.scoring == "likelihood":
            for item, replies in answers:
                options = _options_of(item)
                yield options.marks(replies[:: item.instances[0].repeats][: len(options.replies)])
            return
        loaded = answers[0][0].loaded
        responses = [_responses(item, replies) for item, replies in answers]
        documents = [item.instances for item, _ in answers]
        found = scored(loaded.task, loaded.filter, documents, [each for own in responses for each in own])
        for (item, replies), own, (results, values) in zip(answers, responses, found, strict=True):
            marks = loaded.metric.marks(values)
            if item.instances[0].request_type == _GENERATION:
                yield marks | _reply_marks(loaded, replies[0], own[0][0], results[0])
            else:
                yield marks | {"log_probs": [reply.log_prob for reply in replies if reply.log_prob is not None]}


def _generates(item: _Document) -> bool:
    return any(instance.request_type == _GENERATION for instance in item.instances)


def _listed(names: Iterable[str]) -> str:
    return ",".join(dict.fromkeys(names))


def _plain(target: object) -> object:
    """As JSON holds it."""
    return json.loads(json.dumps(target, default=str))


def _count_options(task: Task, instances: Sequence[Instance]) -> int:
    """For mutual information, each option is scored a second time, with no prompt."""
    return len(instances) // 2 if "acc_mutual_info" in task.higher_is_better() else len(instances)


def _made_up_response(instance: Instance, place: int) -> object:
    if instance.request_type == _GENERATION:
        return "A"
    log_prob = -1 - place / 7
    return log_prob if instance.request_type == _DOCUMENT else (log_prob, False)


def _responses(item: _Document, replies: Sequence[Completion]) -> list[list[Any]]:
    """For each of its requests, as the harness's own back ends give them."""
    waiting = iter(replies)
    return [[_response(item, each, reply) for reply in islice(waiting, each.repeats)] for each in item.instances]


def _response(item: _Document, instance: Instance, reply: Completion) -> object:
    if instance.request_type == _DOCUMENT:
        return log_prob_of(reply)
    if instance.request_type != _GENERATION:
        return log_prob_of(reply), reply.is_greedy
    text = outside_thinking(prompt_of(instance.args[0], is_chat=item.loaded.is_chat), reply.text)
    for stop in filter(None, harness_tasks.decoding_in(instance.args[1])["until"]):
        text = text.partition(stop)[0]
    return text


def _reply_marks(loaded: _Loaded, reply: Completion, answer: str, result: object) -> Marks:
    """`answer` is what the task was given of the reply, and `result` what its filter made of that."""
    has_no_thought = reply.text.startswith(answer) and not has_thinking(reply.text)
    if has_no_thought and answer != reply.text:  # An endpoint goes on past a stop sequence.
        reply = replace(reply, text=answer, finish_reason="stop")
    marks = reply_fields(reply)
    if loaded.filter != "none" and isinstance(result, str):
        marks |= {"parsed": result != _NOTHING_FOUND, "extracted": None if result == _NOTHING_FOUND else result}
    return marks


def _options_of(item: _Document) -> Options:
    """An option is right if the task's metric gives full marks to a model that is sure of it."""
    loaded, count = item.loaded, item.options or 0
    right = []
    for option in range(count):
        sure = [
            [(_IMPOSSIBLE if option != place < count else -1e-3, option == place)] * each.repeats
            for place, each in enumerate(item.instances)
        ]
        [(_, values)] = scored(loaded.task, loaded.filter, [item.instances], sure)
        marks = loaded.metric.marks(values)
        if round(cast(float, marks.get("score", marks.get("correct")) or 0), 6) == 1:
            right.append(option)
    return Options([instance.args[1] for instance in item.instances[:count]], right)
