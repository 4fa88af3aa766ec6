"""What a run shows in the Prefect UI. Each job shows its own result, and users' names stay text."""

import base64
import re
from collections.abc import Iterable, Mapping

import pandas as pd
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from mixplan.project import Project
from mixplan.report import short_tables, study_words
from mixplan.report.figures import draw_figures
from mixplan.report.story import Story
from mixplan.tasks.form_words import in_form_words
from mixplan.warehouse.reads import Published, restorable_runs
from mixplan.words import day

MOST_ROWS = 200
STAYS = "It stays until the next weekly model is accepted. To keep it for longer, add it to the settings."


def show_weekly(project: Project, published: Published, notes: Iterable[str]) -> None:
    story, run = Story.of(published), published.run
    loaded = {"About the data": " ".join(notes)}
    if set(run["status"]) == {"skipped"}:
        stands = f"{run['message'].iloc[0]} The plan of run {int(run['model_run_id'].max())} stands."
        _summary(project, published.run_id, {"Nothing was fitted": stands} | loaded | story.staleness)
        return
    _summary(project, published.run_id, story.notices | story.answers | loaded)
    _show_model(project, story)


def show_restore(project: Project, published: Published) -> None:
    story = Story.of(published)
    _summary(project, published.run_id, story.answers)
    _show_model(project, story)


def show_scenario(project: Project, published: Published, scenario: str | None) -> None:
    story = Story.of(published, scenario=scenario)
    about = {"This plan is called": f"{scenario}. {STAYS}", "Its constraints": story.constraints}
    _summary(project, published.run_id, about | story.staleness | story.trust | story.advice)
    _tables(plan=short_tables.plan(story), quarters=short_tables.quarters(story))
    _chart(story, "plan_by_week")


def show_backtest(project: Project, published: Published) -> None:
    _summary(project, published.run_id, study_words.backtests(published.tables["backtests"]))
    _chart(Story.of(published, published.detailed[0]), "backtest")


def show_carryover(project: Project, published: Published) -> None:
    advice = published.tables["carryover_advice"].query("run_id == @published.run_id")
    _summary(project, published.run_id, study_words.carryover(advice))
    _chart(Story.of(published, published.detailed[0]), "discovered_carryover")


def show_problems(project: Project | None, message: str, is_published: bool) -> None:
    """In full, since the UI cuts a state's message short."""
    lines = [f"- {_as_text(line.removeprefix('- '))}" for line in message.splitlines() if line != "Also:"]
    lead = "**What went wrong.**" if is_published else "**The run stopped, and any earlier plan still stands.**"
    link = [_link(project, None)] if project and project.report.exists() else []
    create_markdown_artifact("\n\n".join([lead, "\n".join(lines), *link]), key="problems", description="Problems")


def _show_model(project: Project, story: Story) -> None:
    runs = restorable_runs(project)
    restorable = {
        "Run": runs["run_id"],
        "Made on": runs["started_at"].map(day),
        "Data up to": runs["last_week"].map(day),
    }
    _tables(roi=short_tables.roi(story), plan=short_tables.plan(story), quarters=short_tables.quarters(story))
    _tables(restorable_runs=pd.DataFrame(restorable))
    # As lists, since the UI cuts a table's long cells short.
    for key, rows in {"stress-tests": short_tables.stress_tests(story), "checks": short_tables.checks(story)}.items():
        items = [f"- **{_as_text(', '.join(cells[:-1]))}.** {_as_text(cells[-1])}" for cells in rows.to_numpy()]
        if items:
            create_markdown_artifact("\n".join(items[:MOST_ROWS]), key=key, description=_title(key))
    _chart(story, "roi")


def _summary(project: Project, run_id: int, answers: Mapping[str, str]) -> None:
    paragraphs = [f"**{_as_text(heading)}.** {_as_text(text)}" for heading, text in answers.items() if text]
    create_markdown_artifact("\n\n".join([*paragraphs, _link(project, run_id)]), key="summary", description="Summary")


def _link(project: Project, run_id: int | None) -> str:
    if project.settings.server.api_url:  # another's server does not offer it
        return f"The report is {_as_text(str(project.report_of(run_id) if run_id else project.report))}"
    return f"[Open the report](/report{f'/{run_id}' if run_id else ''})"


def _tables(**tables: pd.DataFrame) -> None:
    for name, rows in tables.items():
        if len(rows):
            key = name.replace("_", "-")
            create_table_artifact(rows.head(MOST_ROWS).to_dict("records"), key=key, description=_title(key))


def _chart(story: Story, name: str) -> None:
    """In Markdown, since the UI prints the whole address of an image artifact."""
    for figure in draw_figures(story.tables, story.look, [name]).values():
        picture = base64.b64encode(figure.svg().encode()).decode()
        where = f", in {story.market}" if len(story.published.detailed) > 1 and story.market else ""
        text = f"**{_as_text(figure.title + where)}.** {_as_text(figure.caption)}"
        create_markdown_artifact(
            f"{text}\n\n![Chart](data:image/svg+xml;base64,{picture})", key="chart", description="Chart"
        )


def _title(key: str) -> str:
    return "ROI" if key == "roi" else key.replace("-", " ").capitalize()


def _as_text(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(in_form_words(text).split()))
