"""The name of a project's deployments: that of its folder, unless another project on the server has taken it."""

import hashlib
import secrets

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.responses import DeploymentResponse

from mixplan.flows.weekly import weekly
from mixplan.project import Project

TAG = "mixplan-project-"


def tag_of(project: Project) -> str:
    """The path tells a folder from its copy, and the random part tells apart one path on two machines."""
    path = project.state / "identity"
    if not path.exists():
        path.write_text(secrets.token_hex(8))
    return TAG + hashlib.sha256(f"{path.read_text()}{project.config.parent.resolve()}".encode()).hexdigest()[:8]


def deployment_name(project: Project) -> str:
    name = "".join("-" if letter in "/%&<>" else letter for letter in project.config.parent.name) or "mixplan"
    if not project.settings.server.api_url:
        return name
    tag = tag_of(project)
    with get_client(sync_client=True) as client:
        by_flow, present = FlowFilter.model_validate({"name": {"any_": [weekly.name]}}), list[DeploymentResponse]()
        while page := client.read_deployments(flow_filter=by_flow, offset=len(present)):
            present += page
    for deployment in present:
        if tag in deployment.tags:
            return deployment.name
    for deployment in present:
        is_tagged = any(other.startswith(TAG) for other in deployment.tags)
        if deployment.name == name and (is_tagged or deployment.parameters.get("config") != str(project.config)):
            return f"{name}-{tag.removeprefix(TAG)}"
    return name
