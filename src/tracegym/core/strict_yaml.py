"""YAML 1.2, where `1e-5` is a number and `NO` is text, with no repeated key and with limits on size."""

import io
import re
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver

from tracegym.core.errors import UserError
from tracegym.core.json_values import DEEPEST, TOO_DEEP

_MOST_VALUES = 1_000_000
_STAYS_TEXT = re.compile(
    r"""
      [-+]?(0[0-9]+ | 0[box].* | \.inf | \.nan)  # A name or a commit such as 007 would not survive as a number.
    | (?![-+]?[1-9][0-9_]*$) .*_.*               # Nor would 2_1e5. Only whole numbers are grouped, as in 10_000.
    | \d{4}-.* | =                               # No setting is a date, or YAML's "default value".
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class _Resolver(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and _STAYS_TEXT.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _Representer(SafeRepresenter):
    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> ScalarNode:
        """accelerate and TRL read YAML 1.1, where a bare `no` is false."""
        is_a_switch_there = str(value).lower() in ("yes", "no", "on", "off")
        return super().represent_scalar(tag, value, "'" if is_a_switch_there else style, anchor)


def load(text: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _Resolver
    yaml.composer.warn_double_anchors = False
    try:
        root = yaml.compose(text)
        return root and yaml.constructor.construct_document(_checked(root))
    except MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise UserError(f"{where}not valid YAML ({error.problem})") from None
    except RecursionError:
        raise UserError(TOO_DEEP) from None
    except UserError:
        raise
    except (YAMLError, ValueError, LookupError, AssertionError) as error:
        first_line = str(error).partition("\n")[0]
        raise UserError(f"not valid YAML ({first_line})") from None


def dump(values: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = yaml.allow_unicode = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 1 << 30  # Each value keeps to one line.
    yaml.dump(values, text := io.StringIO())
    return text.getvalue()


def _checked(root: Node) -> Node:
    """An alias counts as all that it stands for, which a few lines can make endless."""
    level = [root]
    values = 0
    for _ in range(DEEPEST + 1):
        collections = [node for node in level if not isinstance(node, ScalarNode)]
        if not collections:
            return root
        values += sum(len(node.value) for node in collections)
        if values > _MOST_VALUES:
            raise UserError(f"with its aliases written out, it is over the limit of {_MOST_VALUES} values")
        level = [child for node in collections for child in _children(node)]
    raise UserError(TOO_DEEP)


def _children(node: Node) -> list[Node]:
    """The library's own check for repeated keys passes over any mapping that has a `<<`."""
    if not isinstance(node, MappingNode):
        return list(node.value)
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, ScalarNode):
            raise MarkedYAMLError(problem="a list or a mapping cannot be a key", problem_mark=key.start_mark)
        if key.value in seen:
            raise MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        seen.add(key.value)
    return [value for _, value in node.value]
