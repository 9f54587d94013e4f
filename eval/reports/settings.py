"""What a folder's reports were made with, kept beside them so that `view` can make the same."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tracegym.core.errors import located
from tracegym.core.files import check_format, read_json, write_json
from tracegym.core.options import build
from tracegym.eval.delean.estimates import Method
from tracegym.eval.delean.request import DeleanRequest
from tracegym.eval.statistics.hypotheses import NO_HYPOTHESES, Hypotheses

SETTINGS = "settings.json"
SETTINGS_FORMAT = 1


@dataclass(frozen=True)
class ReportSettings:
    hypotheses: Hypotheses = NO_HYPOTHESES
    method: Method = field(default_factory=Method)
    level_tables: tuple[Path, ...] = ()

    @classmethod
    def of(cls, request: DeleanRequest | None, hypotheses: Hypotheses = NO_HYPOTHESES) -> "ReportSettings":
        if request is None:
            return cls(hypotheses)
        return cls(hypotheses, request.alone(), tuple(request.level_tables))

    def save(self, out: Path) -> None:
        """Tables are named from `out`, so that a project's folder can be moved."""
        record = {
            "format_version": SETTINGS_FORMAT,
            "hypotheses": asdict(self.hypotheses),
            "method": asdict(self.method),
            "level_tables": [os.path.relpath(table.resolve(), out.resolve()) for table in self.level_tables],
        }
        write_json(out / SETTINGS, record)


def read_settings_in(out: Path) -> ReportSettings | None:
    """Reports of 0.2.0 have none."""
    path = out / SETTINGS
    if not path.is_file():
        return None
    record = read_json(path)
    check_format(path, record, SETTINGS_FORMAT)
    with located(path):
        return ReportSettings(
            build(Hypotheses, record.get("hypotheses", {})),
            build(Method, record.get("method", {})),
            tuple((out / table).resolve() for table in record.get("level_tables", ())),
        )
