"""A progress bar on standard error, when that is a terminal."""

from typing import Self

from rich import progress
from rich.console import Console


class Progress:
    """The total grows batch by batch, since a source's size is known only once it has been read."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("Scoring"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._total = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def expect(self, traces: int) -> None:
        self._total += traces
        self._bar.update(self._task, total=self._total)
        self._bar.start()

    def advance(self, traces: int) -> None:
        self._bar.advance(self._task, traces)
