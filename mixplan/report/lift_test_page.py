"""The charts of an analysed test, and the page of `mixplan test analyse`."""

from pathlib import Path

from mixplan.experiments.analysis import Analysis
from mixplan.report.look import GREY, INK
from mixplan.report.page import filled
from mixplan.report.vega import Figure, band, chart, layer, line, week

BLUE = {"value": "#2F6FAD"}


def draw_analysis(found: Analysis) -> dict[str, Figure]:
    rows, x = found.series, week("date")
    tested = rows.dropna(subset="cumulative")
    counterfactual = chart(
        rows.tail(4 * len(tested)),
        band(x, "counterfactual", BLUE, scale={"zero": False}),
        line(x, "counterfactual", BLUE),
        line(x, "actual", {"value": INK}, strokeWidth=1.4),
    )
    zero = layer({"type": "rule", "color": GREY}, y={"datum": 0})
    cumulative = chart(tested, zero, band(x, "cumulative", BLUE), line(x, "cumulative", BLUE))
    return {
        "counterfactual": Figure(
            "The treated regions",
            "Black is what they had, and blue what the other regions foretell. The band marks the test.",
            counterfactual,
        ),
        "cumulative": Figure(
            "The lift so far", "Added up from the test's first day, with its 90% interval.", cumulative
        ),
    }


def write_test_report(found: Analysis, path: Path) -> Path:
    path.write_text(filled("lift_test.html.jinja", sentences=found.summary, figures=draw_analysis(found)), "utf-8")
    return path
