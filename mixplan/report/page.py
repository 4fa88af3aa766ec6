"""A run's report: one HTML file that needs nothing else."""

import os
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from mixplan.project import Project
from mixplan.report import finance_tables, plan_sheet, short_tables, since, trust
from mixplan.report.figures import OF_A_SCENARIO, OF_ALL_SCENARIOS, SECTIONS, draw_figures
from mixplan.report.script import chart_script
from mixplan.report.story import Story
from mixplan.report.vega import Figure
from mixplan.schemas.problems import MixplanError
from mixplan.warehouse.connection import Database
from mixplan.warehouse.reads import Published, read_run
from mixplan.words import amount, day

KEPT_PAGES = 26  # any older one can be built again


def published_figures(config: str | Path, run_id: int | None = None, market: str | None = None) -> dict[str, Figure]:
    """The charts of a run's report, by default the newest. Each shows itself in a notebook."""
    story = Story.of(read_run(Project.load(config), run_id, market), market)
    return draw_figures(story.tables, story.look)


def render(published: Published, script: str) -> str:
    whole = Story.of(published)
    stories = [whole, *(Story.of(published, market) for market in published.detailed if not whole.market)]
    sections = {title: [draw.__name__ for draw, _ in charts] for title, charts in SECTIONS.items()}
    return filled(
        "page.html.jinja",
        published=published,
        stories=stories,
        scenarios=list(dict.fromkeys(name for story in stories for name in story.scenarios)),
        figures=lambda story, names: draw_figures(story.tables, story.look, names),
        charts_of_a_scenario=sections.pop(OF_A_SCENARIO),
        charts_of_all_scenarios=sections.pop(OF_ALL_SCENARIOS),
        sections=sections,
        script=script,
        day=day,
        amount=amount,
        short=short_tables,
        finance=finance_tables,
        sheet=plan_sheet,
        since=since,
        trust=trust,
    )


def _breakable(name: object) -> Markup:
    """Lets a long name break after an underscore, and not in the middle of a word."""
    return escape(name).replace("_", Markup("_<wbr>"))


def filled(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["breakable"] = _breakable
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(values)


def write_report(project: Project, published: Published, newest: bool, path: Path | None = None) -> Path:
    """To `path`, or else among the project's pages, where the `newest` is also report.html."""
    own_page = project.report_of(published.run_id)
    paths = [path] if path else [own_page, *([project.report] if newest else [])]
    try:
        page = render(published, chart_script(project.state))
        for target in paths:
            target.parent.mkdir(exist_ok=True)
            draft = target.with_name(f".{target.name}.{os.getpid()}")
            try:
                draft.write_text(page, "utf-8")
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        for old in sorted(own_page.parent.glob("run-*.html"), key=lambda target: target.stat().st_mtime)[:-KEPT_PAGES]:
            old.unlink()
    except OSError as error:
        raise MixplanError(f"The tables are published, but the report could not be written: {error}") from None
    return paths[-1]


def write_newest_report(project: Project, database: Database) -> None:
    """The page of what stands, which also says if a newer run was stopped."""
    if project.snapshot.exists():
        write_report(project, read_run(project, working=database), newest=True, path=project.report)
