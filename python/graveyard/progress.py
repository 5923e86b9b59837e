"""Shows the engine's messages and progress in a terminal or a notebook."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, Any

from graveyard.engine import Event

if TYPE_CHECKING:
    from tqdm import tqdm

WARNING_PREFIX = "Warning: "


class EventDisplay:
    """Handles the events of one command. Warnings are issued even if `is_verbose` is false."""

    def __init__(self, is_verbose: bool) -> None:
        self.is_verbose = is_verbose
        self.bar: tqdm[Any] | None = None

    def handle_event(self, event: Event) -> None:
        if event["event"] == "message" and event["text"].startswith(WARNING_PREFIX):
            warnings.warn(event["text"].removeprefix(WARNING_PREFIX), stacklevel=4)
        elif event["event"] == "message" and self.is_verbose:
            self.close()
            print(event["text"], file=sys.stderr)
        elif event["event"] == "progress":
            self.show_progress(event["reused"] + event["computed"], event["planned"], "forecasts")

    def show_progress(self, completed_count: int, total_count: int, unit: str) -> None:
        if not self.is_verbose:
            return
        if self.bar is None:
            with warnings.catch_warnings():
                # Without ipywidgets, tqdm warns and then draws a text bar, which also works.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm
            self.bar = tqdm(
                total=total_count, initial=completed_count, unit=f" {unit}", leave=False
            )
        self.bar.update(completed_count - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None
