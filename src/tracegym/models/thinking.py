"""How one chat template marks thinking, learnt from what it writes around a thought."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from tracegym.core.thinking import CLOSES, OPENS, closing_of, is_closing, last_mark, opens_thinking

THOUGHT = "tracegym-thought"
THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking")
"""Where templates look for a message's thinking."""


@dataclass(frozen=True)
class Marks:
    """Each is empty where the template does not show it."""

    opened: bool = False
    """The prompt opens the thinking."""
    opening: str = ""
    closing: str = ""
    """All that stands between the thinking and the answer."""
    no_thinking: str = ""
    """What a reply with no thinking begins with."""

    @classmethod
    def of_turns(cls, prompt: str, plain: str, thoughtful: str) -> Self:
        """From a prompt, and the same conversation up to an answer: one with no thinking, and one with `THOUGHT`."""
        before, found, closing = thoughtful.rpartition(THOUGHT)
        prompt = prompt.rstrip()
        if not (found and closing.strip() and before.startswith(prompt)):
            mark = last_mark(prompt)
            if mark is None or not opens_thinking(prompt):
                return cls()
            return cls(opened=True, closing=closing_of(mark))
        opening = before.removeprefix(prompt).strip()
        start = plain.removeprefix(prompt).strip() if plain.startswith(prompt) else ""
        return cls(not opening, opening, closing.strip(), start)

    @property
    def are_known(self) -> bool:
        """Whether a reader finds them with no help."""
        opening, closing = last_mark(self.opening), last_mark(self.closing)
        opens = not self.opening or (opening is not None and not is_closing(opening))
        return opens and (not self.closing or (closing is not None and is_closing(closing)))

    def as_shown(self, shown: Callable[[str], str]) -> Self:
        return replace(
            self, opening=shown(self.opening), closing=shown(self.closing), no_thinking=shown(self.no_thinking)
        )

    def to_add(self, text: str) -> tuple[str, int | None]:
        """What to put before a reply, and where to add `CLOSES`, for a reader that does not know the template."""
        if self.are_known:
            return OPENS * self.opened, None
        start = len(text) - len(text.lstrip())
        if self.opened or (self.opening and text.startswith(self.opening, start)):
            closing = re.search(r"\s*".join(map(re.escape, self.closing.split())), text) if self.closing else None
            return OPENS, closing.end() if closing else None
        if self.no_thinking and text.startswith(self.no_thinking, start):
            return OPENS, start + len(self.no_thinking)
        return "", None

    def added(self, text: str) -> str:
        prefix, place = self.to_add(text)
        return prefix + (text if place is None else text[:place] + CLOSES + text[place:])

    def removed(self, text: str) -> str:
        """The inverse of `added`."""
        bare = text.removeprefix(OPENS)
        if self.are_known:
            return bare if self.opened else text
        return next((each for each in (bare.replace(CLOSES, "", 1), bare) if self.added(each) == text), text)
