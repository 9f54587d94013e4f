"""Release a run. The folder is written under a hidden name, and gets its own only once it has passed the check."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracegym.core import strict_yaml
from tracegym.core.errors import UserError, say, warn
from tracegym.core.files import publish, read_json, write_json, write_text
from tracegym.core.hashing import file_sha256
from tracegym.core.runs import RunFolder
from tracegym.release.card import CARD_FILE, model_card
from tracegym.release.recipes import configs
from tracegym.release.records import RELEASE_FILE, RELEASE_FORMAT, ReleaseInfo
from tracegym.release.source import ReleaseOptions, Source, read_source
from tracegym.release.usage import TEMPLATE_FILE

_CHECKSUMS_FILE = "SHA256SUMS"


def release_run(run: RunFolder, out: Path, options: ReleaseOptions) -> Source:
    source = read_source(run, options)
    if out.exists() and any(out.iterdir()) and not _is_release_of(source, out):
        raise UserError(f"{out} is not empty, and is not a release of this run; choose another --out")
    with _staged(out.resolve()) as folder:
        _write_files(source, folder)
    _report(source)
    return source


def _is_release_of(source: Source, folder: Path) -> bool:
    """Only a folder that holds nothing but our own release of the same run, unchanged, is ever replaced."""
    if not ((folder / RELEASE_FILE).is_file() and (folder / _CHECKSUMS_FILE).is_file()):
        return False
    info: ReleaseInfo = read_json(folder / RELEASE_FILE)
    if info.get("run_id") != source.info["id"]:
        return False
    return (folder / _CHECKSUMS_FILE).read_bytes() == _checksums(folder).encode()


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of `out` only once the block has succeeded."""
    folder = out.with_name(f".{out.name}.staged")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
        publish(folder, out)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _write_files(source: Source, folder: Path) -> None:
    from tracegym.release.weights import how_to_load, write_weights

    check = write_weights(source, folder)
    for name, config in configs(source).items():
        write_text(folder / name, strict_yaml.dump(config))
    loading = how_to_load(source)
    if loading.chat_template:
        write_text(folder / TEMPLATE_FILE, loading.chat_template)
    write_text(folder / CARD_FILE, model_card(source, loading))
    info = ReleaseInfo(
        run_id=source.info["id"],
        step=source.step,
        adapter_sha256=source.trained.sha256,
        check=check,
        format_version=RELEASE_FORMAT,
    )
    write_json(folder / RELEASE_FILE, info)
    write_text(folder / _CHECKSUMS_FILE, _checksums(folder))


def _checksums(folder: Path) -> str:
    """Of all the other files in a release, as `sha256sum` writes them."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file != folder / _CHECKSUMS_FILE]
    return "".join(f"{file_sha256(file)}  {file.relative_to(folder).as_posix()}\n" for file in files)


def _report(source: Source) -> None:
    if Path(source.weights.base.name).is_dir() and not source.options.base_model:
        warn(
            f"the base model was a local folder, so the release names it only as {source.base_model!r}; "
            "pass --base-model"
        )
    note = "" if source.evaluation else " It was not evaluated."
    say(f"{source.name}: reloaded, it gives the run's log-probabilities.{note}")
