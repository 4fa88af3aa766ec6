"""Subtotal rows count for nothing, and real rows with a blank label count in full."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, intake, weeks

KPI = FRAME.drop(columns=ROLES["paid"])
TOTALS = FRAME.melt("DATE", ROLES["paid"], "channel", "spend").rename(columns={"DATE": "date"})
NAMED = [("a", "x"), ("a", "y"), ("b", "z")]
WITH_BLANKS = [*NAMED, ("a", None), ("c", None), (None, "w"), (None, None)]


def split_spend(labels):
    shares = np.random.default_rng(0).dirichlet([3] * len(labels), len(TOTALS))
    return pd.concat(
        TOTALS.assign(account=account, campaign=campaign, spend=TOTALS["spend"] * share)
        for (account, campaign), share in zip(labels, shares.T, strict=True)
    )


def group_rows(rows, grouping):
    with duckdb.connect() as database:
        database.register("details", rows)
        return database.sql(
            f"SELECT date, channel, account, campaign, sum(spend) AS spend FROM details GROUP BY {grouping}"
        ).df()


def read_spend(directory, rows, null="", **source):
    rows.to_csv(directory / "spend.csv", index=False, na_rep=null)
    return weeks(KPI, spend={"path": directory / "spend.csv"} | source)[ROLES["paid"]]


@pytest.mark.parametrize("labels", [NAMED[:1], NAMED, WITH_BLANKS], ids=["one campaign", "named", "real blanks"])
@pytest.mark.parametrize(
    ("grouping", "null"),
    [
        ("date, channel, account, campaign", ""),
        ("date, channel, account, ROLLUP (campaign)", ""),
        ("date, channel, ROLLUP (account, campaign)", "NULL"),
        ("date, channel, ROLLUP ((account, campaign))", "(blank)"),
        ("date, ROLLUP (channel, account, campaign)", ""),
    ],
)
def test_rollup_counts_each_amount_once(tmp_path, labels, grouping, null):
    rows = group_rows(split_spend(labels), grouping)
    np.testing.assert_allclose(read_spend(tmp_path, rows, null), FRAME[ROLES["paid"]])


def test_cube_with_numeric_labels_counts_each_amount_once(tmp_path):
    rows = group_rows(split_spend([("1", "7"), ("1", "8"), ("2", "7")]), "date, channel, CUBE (account, campaign)")
    np.testing.assert_allclose(read_spend(tmp_path, rows, "NULL"), FRAME[ROLES["paid"]])


def test_real_blank_row_may_equal_another_by_chance(tmp_path):
    rows = split_spend([("a", "x"), ("a", None)])
    rows.loc[150, "spend"] = TOTALS["spend"][150] / 2
    np.testing.assert_allclose(read_spend(tmp_path, rows), FRAME[ROLES["paid"]])


def test_subtotal_that_does_not_add_up_is_refused(tmp_path):
    rows = pd.concat([split_spend(NAMED), TOTALS], ignore_index=True)
    index = len(rows) - len(TOTALS) + 150
    rows.loc[index, "spend"] *= 1.3
    with pytest.raises(InputError, match=f"row {index + 2} "):
        read_spend(tmp_path, rows)
    np.testing.assert_allclose(read_spend(tmp_path, rows.drop(index)), FRAME[ROLES["paid"]])


def test_subtotals_over_markets_are_not_national_spend(tmp_path):
    shares = {"north": 0.7, "south": 0.3}
    kpi = pd.concat(KPI.assign(region=name, revenue=KPI["revenue"] * share) for name, share in shares.items())
    parts = [TOTALS.assign(region=name, spend=TOTALS["spend"] * share) for name, share in shares.items()]
    pd.concat([*parts, TOTALS]).to_csv(tmp_path / "spend.csv", index=False)
    histories = intake(kpi, market="region", spend={"path": tmp_path / "spend.csv"}).require_all()
    np.testing.assert_allclose(sum(history.frame[ROLES["paid"]] for history in histories), FRAME[ROLES["paid"]])
