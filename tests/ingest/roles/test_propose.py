"""`init` proposes the roles that names and values agree on, and leaves the rest to the user."""

import os
import pty
import subprocess

import numpy as np
import pytest

from mixplan import InputError, Settings
from mixplan.ingest.intake import read, validate
from mixplan.ingest.roles.propose import propose
from mixplan.schemas.source import Source
from tests.helpers import MIXPLAN, ROLES, command, make_project, reference
from tests.ingest.helpers import FRAME

ROBYN = ["facebook_S", "ooh_S", "print_S", "search_S", "tv_S"]
ANONYMOUS = FRAME.rename(columns={"revenue": "y", "tv_S": "x1", "search_S": "x2", "social_S": "x3"}).assign(
    x1=lambda frame: frame["x1"] / frame["x1"].max(), dayofyear=FRAME["DATE"].dt.day_of_year, t=FRAME.index
)


@pytest.fixture
def proposed(tmp_path):
    def of(frame, **options):
        frame.to_csv(tmp_path / "weekly.csv")
        return propose(Source(path=tmp_path / "weekly.csv"), **options)

    return of


@pytest.mark.parametrize(
    ("name", "kpi", "paid", "market"),
    [
        ("robyn_weekly", "revenue", 5, None),
        ("robyn_weekly_2021", "revenue", 5, None),
        ("retailer_wide", "sales", 10, None),
        ("meridian_national", "conversions", 5, None),
        ("meridian_reach", "conversions", 4, None),
        ("meridian_geo", "conversions", 4, "geo"),
    ],
)
def test_public_files_need_no_answers(tmp_path, name, kpi, paid, market):
    output = command(tmp_path, "init", reference(f"data/{name}.csv"))
    written = Settings.load(tmp_path / "mixplan.toml")
    assert (written.data.kpi, len(written.data.paid), written.data.market) == (kpi, paid, market)
    assert "No holiday country is set" in output
    assert validate(read(written)).require_all()
    if "robyn" in name:
        assert sorted(written.data.paid) == ROBYN
        assert written.channel("facebook_S").exposure == "facebook_I"
        assert (written.data.organic, set(written.data.context)) == (("newsletter",), {"competitor_sales_B", "events"})
    if "retailer" in name:
        assert "In 45 rows, one of 'mdsp_so' and 'mdip_so' is zero" in output
        assert (written.channel("mdsp_so").exposure, written.channel("mdsp_sem").exposure) == (None, "mdip_sem")


def test_no_total_or_copy_is_taken_for_a_driver(proposed):
    frame = FRAME.assign(
        all_media_spend=FRAME.filter(like="_S").sum(axis=1),
        cost_of_goods=FRAME["revenue"] * 0.4 + FRAME.index % 5 * 30_000,
        total_cost=FRAME["tv_S"] * 1.1,
        takings_in_thousands=FRAME["revenue"] / 1000,
        orders=(FRAME["revenue"] ** 0.5 + FRAME.index % 7 * 40).round(),
    )
    proposal = proposed(frame.rename(columns={"DATE": "W/E"}))
    assert (proposal.kpi, proposal.paid, proposal.context) == ("revenue", ROLES["paid"], ROLES["context"])
    assert proposal.week_label == "end"
    assert set(proposal.left_out) == set(frame) - set(FRAME)


def test_channels_are_known_by_name_and_value(proposed):
    frame = FRAME.rename(columns={"tv_S": "Banners", "search_S": "Digital", "social_S": "fb"})
    proposal = proposed(frame.assign(tv=FRAME["revenue"].sample(frac=1, random_state=0).to_numpy() * 30))
    assert (proposal.paid, list(proposal.undecided)) == (["Banners", "Digital", "fb"], ["tv"])


def test_a_budget_under_an_unknown_name_is_not_context(proposed):
    proposal = proposed(FRAME.rename(columns={"social_S": "Plakate"}).assign(st_ct=700 + FRAME.index // 9 % 5))
    assert (list(proposal.undecided), proposal.context) == (["Plakate"], [*ROLES["context"], "st_ct"])


def test_one_product_line_is_not_the_kpi(proposed):
    noise = np.random.default_rng(0).uniform(0.3, 0.7, 104)
    lines = FRAME.assign(sales_shoes=FRAME["revenue"] * noise, sales_bags=FRAME["revenue"] * (1 - noise))
    unsure = proposed(lines.drop(columns="revenue"))
    assert (unsure.kpi, list(unsure.undecided)) == ("", ["sales_shoes", "sales_bags"])
    assert proposed(lines[lines.columns[::-1]].rename(columns={"revenue": "sales_eu"})).kpi == "sales_eu"


@pytest.mark.parametrize("name", ["tv_budget", "other_cost", "facebook_likes", "Event sponsorship", "x1"])
def test_what_may_be_spend_is_undecided(proposed, name):
    assert name in proposed(FRAME.assign(**{name: np.random.default_rng(0).lognormal(8, 0.5, 104)})).undecided


def test_rows_by_platform_are_not_markets(proposed):
    with pytest.raises(InputError, match="no markets"):
        proposed(FRAME.melt(["DATE", "revenue"], ROLES["paid"], "platform", "spend"))


def test_check_stops_until_the_user_has_decided(tmp_path):
    ANONYMOUS.to_csv(tmp_path / "weekly.csv", index=False)
    assert "left out as the calendar, which trend and season cover: dayofyear, t" in command(
        tmp_path, "init", "weekly.csv"
    )
    assert command(tmp_path, "check", code=2).startswith("Error: mixplan.toml data: the role of 'x1', 'x2' and 'x3' is")
    command(
        tmp_path, "init", "weekly.csv", "-c", "b.toml", "--kpi", "Y", "--paid", "x1", "--paid", "x2", "--paid", "x3"
    )
    data = Settings.load(tmp_path / "b.toml").data
    assert (data.kpi, data.paid, list(data.context)) == ("y", ("x1", "x2", "x3"), ROLES["context"])
    assert "did you mean 'x1'" in command(tmp_path, "init", "weekly.csv", "-c", "c.toml", "--paid", "x11", code=2)


def test_in_a_terminal_it_asks(tmp_path):
    ANONYMOUS.to_csv(tmp_path / "weekly.csv", index=False)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1\nnonsense\npaid\n2\n")
    subprocess.run(
        [MIXPLAN, "init", "weekly.csv"], cwd=tmp_path, stdin=terminal, stdout=terminal, check=True, timeout=60
    )
    assert b"What is 'x1', which runs from 0.0 to 1.0?" in os.read(keyboard, 10_000)
    os.close(keyboard), os.close(terminal)
    data = Settings.load(tmp_path / "mixplan.toml").data
    assert (data.paid, data.organic) == (("x1", "x2"), ("x3",))


def test_init_overwrites_nothing(tmp_path):
    before = make_project(tmp_path, FRAME).read_text()
    assert "exists already" in command(tmp_path, "init", "weekly.csv", code=2)
    assert (tmp_path / "mixplan.toml").read_text() == before
