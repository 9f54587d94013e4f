"""Open a W&B run. Without an account it logs offline, so that nothing ever waits for a login."""

import netrc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlparse

from tracegym.core.errors import require, say, warn

if TYPE_CHECKING:
    import wandb


def _logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    try:
        hosts = netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False
    return urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc in hosts


def wandb_run(folder: Path, **options: Any) -> "wandb.Run":
    """A run whose files go under `folder`. Use it as a context manager."""
    require("train", "wandb")
    import wandb

    mode: Literal["offline"] | None = None
    if "WANDB_MODE" not in os.environ and not _logged_in():
        mode = "offline"
        say(f"W&B has no login here, so it logs offline. To upload: wandb sync {folder / 'wandb' / 'offline-run-*'}")
    project = os.environ.get("WANDB_PROJECT", "tracegym")
    return wandb.init(project=project, dir=folder, mode=mode, **options)


class _GuardedPublisher:
    """Passes rows on to W&B's helper process for as long as that lives."""

    def __init__(self, publish: Callable[..., None]) -> None:
        self._publish = publish
        self.helper_ended = False

    def __call__(self, *args: object, **kwargs: object) -> None:
        if self.helper_ended:
            return
        try:
            self._publish(*args, **kwargs)
        except ConnectionError:
            self.helper_ended = True
            warn("W&B's helper process has ended, so from here only metrics.jsonl is written")


@contextmanager
def mirror(folder: Path, failure: Callable[[], str | None] = lambda: None, **options: Any) -> Iterator[None]:
    """A run that cannot stop the work that it logs. At its end, `failure` says why that work failed, if it did.

    On preemption SLURM signals W&B's helper process too, which ends at once. The next row logged would then
    raise, and the trainer would never reach its checkpoint.
    """
    import wandb

    run = wandb_run(folder, **options)
    # Every row passes through this method, from whichever library logs it.
    publisher = _GuardedPublisher(run._interface._publish)
    run._interface._publish = publisher
    exit_code = 1
    try:
        yield
        reason = failure()
        exit_code = 1 if reason else 0
        run.summary["failure"] = reason
    finally:
        with suppress(ConnectionError):
            if publisher.helper_ended:
                wandb.teardown(exit_code)
            else:
                run.finish(exit_code)
