"""Python 3.11.0 to 3.11.4 match a possessive repeat of a group wrongly, and say nothing. An atomic group is sound."""

import re

from support.commands import ROOT

FOLDERS = ("src", "eval", "generators", "rewards", "slurm", "train")
# After a group, or after an f-string's field, which may hold one.
POSSESSIVE_GROUP = re.compile(r"(?<!\\)[)}](?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")]
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    assert any("(?>" in line for line in lines)
    assert list(filter(POSSESSIVE_GROUP.search, lines)) == [], "write (?>(?:...)*) in place of (?:...)*+"
