"""The command that tries the alerts."""

from mixplan.cli.terminal import DEFAULT, Config, open_project
from mixplan.schemas.problems import InputError, MixplanError
from mixplan.words import count
lazy from mixplan.remote.alerts import send


def alert(config: Config = DEFAULT) -> None:
    """Send a trial message to each URL of [alerts]."""
    project = open_project(config)
    if not (urls := project.settings.alerts.urls):
        raise InputError("The settings name nobody to alert. Set `urls` under [alerts].")
    title = f"mixplan, {project.config.parent.name}: a trial"
    if faults := send(urls, title, "Alerts of this project will arrive here.", is_trouble=False):
        raise MixplanError("\n".join(faults))
    print(f"Sent to {count(len(urls), 'URL')}.")
