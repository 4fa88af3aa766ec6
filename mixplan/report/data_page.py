"""The page of `mixplan check --report`."""

from pathlib import Path

from mixplan.history import History
from mixplan.project import Project
from mixplan.report.data_charts import draw_data
from mixplan.report.data_review import DataReview
from mixplan.report.page import filled
from mixplan.report.script import chart_script
from mixplan.warehouse.reads import DETAILED_MARKETS


def write_data_report(project: Project, histories: list[History], notes: list[str]) -> Path:
    largest = sorted(histories, key=lambda history: -history.frame[history.paid].sum(axis=None))[:DETAILED_MARKETS]
    views = [(review, draw_data(review)) for review in map(DataReview.of, largest)]
    project.state.mkdir(0o700, exist_ok=True)
    page = filled(
        "data.html.jinja", views=views, markets=len(histories), notes=notes, script=chart_script(project.state)
    )
    project.data_report.write_text(page, "utf-8")
    return project.data_report
