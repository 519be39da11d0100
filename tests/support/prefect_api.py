"""Asking a Prefect server what it has recorded."""

import httpx

from tests.support.servers import wait_until


class PrefectApi:
    def __init__(self, url):
        self.url = url

    def post(self, path, **body):
        """A busy server answers 503 while its SQLite database is locked, or hangs up."""

        def reply():
            try:
                response = httpx.post(self.url + path, json=body, timeout=60, trust_env=False)
            except httpx.TransportError:
                return None
            return None if response.status_code == 503 else response

        return wait_until(reply, f"Prefect to answer {path}").raise_for_status().json()

    def deployment(self, name):
        found = self.post("/deployments/filter", deployments={"name": {"any_": [name]}})
        return found[0] if found else None

    def finished_runs(self, name):
        final = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}
        named = {"name": {"any_": [name]}}
        found = self.post("/flow_runs/filter", flow_runs={"state": final}, deployments=named)
        return [flow_run["state"]["type"] for flow_run in found]

    def trigger(self, name, job_variables=None, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.post(path, parameters=parameters, job_variables=job_variables)["id"]

    def take_slot(self, name):
        """Leave a run holding the deployment's concurrency slot, as a killed one does."""
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00Z"}}
        flow_run = self.post(path, state=later)
        self.post(f"/flow_runs/{flow_run['id']}/set_state", state={"type": "PENDING"})
        assert self.deployment(name)["global_concurrency_limit"]["active_slots"] == 1

    def edges(self, flow_run_id, last_task):
        """The pairs of tasks that Prefect's graph joins. Task runs are recorded with a delay."""

        def recorded():
            runs = self.post("/task_runs/filter", flow_runs={"id": {"any_": [flow_run_id]}})
            return any(run["name"].startswith(last_task) for run in runs) and runs

        runs = wait_until(recorded, "the task runs")
        names = {run["id"]: run["name"].rpartition("-")[0] for run in runs}
        return {
            (names[upstream["id"]], names[run["id"]])
            for run in runs
            for inputs in run["task_inputs"].values()
            for upstream in inputs
        }
