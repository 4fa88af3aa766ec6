"""The weekly run."""

from prefect import flow

from mixplan.ingest.intake import Consent
from mixplan.project import SETTINGS_FILE
from mixplan.tasks.load import ingest, validate
from mixplan.tasks.model import check, decompose, fit
from mixplan.tasks.plan import account, plan
from mixplan.tasks.publish import publish, report
from mixplan.tasks.running import alert_a_crash, result_of, running
from mixplan.tasks.workers import workers


@flow(name="mixplan-weekly", on_crashed=[alert_a_crash])
def weekly(
    accept_data: bool = False, config: str = SETTINGS_FILE, replace_history: bool = False, withdraw_from: str = ""
) -> int:
    """Load the newest data, fit the model and publish the plans.

    Args:
        accept_data: Go on although new weeks are unlike any before them. Switch it on once you know they are right.
        config: The project's settings file. Leave it as it is.
        replace_history: Forget the stored weeks and keep only the source's, as after a change of units.
        withdraw_from: Forget the stored weeks from this date on, such as 2027-01-04. Leave it empty to keep them.
    """
    with running(config, "weekly") as run:
        intake = ingest(run, Consent.of(accept_data, replace_history, withdraw_from))
        histories = validate(run, intake)
        outcomes = histories.ended
        if histories.ready:
            with workers(run.project.settings, len(histories.ready)) as each:
                decomposed = decompose(run, histories, each)
                fitted = fit(run, decomposed, each)
                accepted = check(run, fitted, decomposed, each)
                planned = plan(run, accepted, each, follows_last_plan=not replace_history)
                outcomes = account(run, planned, each)
        publish(run, outcomes)
        report(run, intake.notes)
    return result_of(run)
