import httpx

from mixplan.schemas.settings import Settings
from tests.helpers import eventually, password_of, query


def runs(config, where="true"):
    published = (config.parent / "published" / "mixplan.duckdb").exists()
    return list(query(config, f"SELECT status FROM runs WHERE {where} ORDER BY run_id")["status"]) if published else []


class Api(httpx.Client):
    """Of the server that `mixplan serve` runs for a project."""

    def __init__(self, config):
        self.config, self.origin = config, f"http://127.0.0.1:{Settings.load(config).server.port}"
        super().__init__(base_url=f"{self.origin}/api", auth=tuple(password_of(config).split(":")), timeout=60)

    def deployment(self, job):
        return self.get(f"/deployments/name/mixplan-{job}/{self.config.parent.name}").json()

    def start(self, job, **parameters):
        return self.post(f"/deployments/{self.deployment(job)['id']}/create_flow_run", json={"parameters": parameters})

    def runs(self):
        return self.post("/flow_runs/filter", json={}).json()

    def ended(self, started):
        """Waits for the run that a response has started, and gives it with its artifacts by key."""
        path = f"/flow_runs/{started.json()['id']}"
        eventually(lambda: self.get(path).json()["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        run = self.get(path).json()
        artifacts = self.post("/artifacts/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()
        return run, {artifact["key"]: artifact for artifact in artifacts}
