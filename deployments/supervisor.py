"""Keeping `serve`'s schedule going, and saying so, when the Prefect server stops answering."""

import json
import logging
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from typing import Any

from cronsim import CronSim

from ragvigil.alerts import RunFacts
from ragvigil.deployments.servers import PrefectServer, stop
from ragvigil.errors import RagvigilError, RunError
from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.alerting import alert_without_tables
from ragvigil.pipeline.spec import RunSpec
from ragvigil.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKS = 3
_MISSED_CHECKS = 3
_SECONDS_BETWEEN_RESENDS = 60
_SERVER_DOWN = (
    "The Prefect server does not answer. Until it does, `serve` keeps the schedule without it."
)
_RUNNER_STOPPED = "Prefect's runner stopped, and `serve` with it. Its log says why."


class Supervisor:
    """The runner is a process of its own, since it takes minutes to give up on a dead server."""

    def __init__(self, settings: Settings, config: str | None, prefix: str) -> None:
        """`settings` have an absolute source and output."""
        self.problem: str | None = None
        """What `/healthz` reports."""
        self._settings = settings
        parameters = {"source": settings.source, "output": settings.output, "config": config}
        self._arguments = {
            "parameters": parameters,
            "schedule": settings.schedule,
            "prefix": prefix,
        }
        self._alert_state: dict[str, Any] = {}
        self._sent_at = time.monotonic()

    def serve_forever(self, server: PrefectServer) -> None:
        while True:
            self._serve_while_it_answers(server)
            self._report(_SERVER_DOWN)
            self._keep_schedule_until_it_answers(server)
            self._report(None)

    def _serve_while_it_answers(self, server: PrefectServer) -> None:
        command = [sys.executable, "-m", "ragvigil.deployments.runner", json.dumps(self._arguments)]
        variables = os.environ | {"PREFECT_API_URL": server.url}
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables) as runner:
            try:
                missed = 0
                while missed < _MISSED_CHECKS and not server.has_exited:
                    time.sleep(_SECONDS_BETWEEN_CHECKS)
                    missed = 0 if server.answers() else missed + 1
                    if runner.poll() is not None and not missed:
                        self._report(_RUNNER_STOPPED)
                        raise RunError(_RUNNER_STOPPED)
                    self._resend_if_due()
                runner.kill()  # A clean stop would need the server. Its runs go on.
            finally:
                stop(runner)

    def _keep_schedule_until_it_answers(self, server: PrefectServer) -> None:
        next_run = self._next_run()
        while not server.answers():
            server.restart_if_ours()
            if datetime.now(UTC) >= next_run:
                try:
                    run_without_prefect(RunSpec(self._settings, "scheduled"))
                except RagvigilError as error:
                    log.error("%s", error)  # The run has sent its own alert.
                self._report(_SERVER_DOWN)  # Sends what a channel missed, and any reminder.
                next_run = self._next_run()
            time.sleep(_SECONDS_BETWEEN_CHECKS)

    def _next_run(self) -> datetime:
        return next(CronSim(self._settings.schedule, datetime.now(UTC)))

    def _report(self, problem: str | None) -> None:
        self.problem = problem
        log.warning(problem or "The Prefect server answers again.")
        self._send()

    def _resend_if_due(self) -> None:
        """A channel that missed the recovery would keep its incident open."""
        is_due = time.monotonic() - self._sent_at >= _SECONDS_BETWEEN_RESENDS
        if is_due and self._alert_state.get("outbox"):
            self._send()

    def _send(self) -> None:
        now = datetime.now(UTC)
        # `newest_arrival` keeps the rule on missing traces quiet: the runs check that.
        facts = RunFacts(error=self.problem, newest_arrival=now, of_supervisor=True)
        self._alert_state = alert_without_tables(self._alert_state, facts, self._settings, now)
        self._sent_at = time.monotonic()
