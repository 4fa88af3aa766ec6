"""A run in plain sentences, for the page, the terminal and the Prefect UI."""

import json
from dataclasses import dataclass, replace

import pandas as pd

from mixplan.report import plan_words, since, trust
from mixplan.report.look import Look
from mixplan.schemas.problems import ALL
from mixplan.schemas.scenario import DEFAULT_SCENARIO, KEPT
from mixplan.schemas.tables import TOTALLED
from mixplan.schemas.verdict import Verdict
from mixplan.warehouse.reads import Published
from mixplan.words import day, listed, percent

STOPPED = {
    "held": "was held",
    "invalid": "was stopped by invalid input",
    "rejected": "had its model rejected",
    "failed": "failed",
    "crashed": "did not finish",
}


@dataclass(frozen=True, eq=False)
class Story:
    """Of one market or of all together, and of one scenario. Tables that start with all_ hold every scenario."""

    published: Published
    market: str | None
    scenarios: list[str]  # those of the settings first
    scenario: str | None
    tables: dict[str, pd.DataFrame]
    of_all_scenarios: dict[str, pd.DataFrame]
    look: Look

    @classmethod
    def of(cls, published: Published, market: str | None = None, scenario: str | None = None) -> Story:
        """By default of all markets, and of the first scenario of the settings."""
        settings, every = json.loads(published.run["settings"].iloc[0]), published.tables
        look = Look.of(every, settings)
        if market is None and len(every["runs"]) == 1:
            market = every["runs"]["market"].iloc[0]
        tables = published.of(market) if market else _totals(every)
        tables = {name: look.shown(rows) for name, rows in tables.items()}
        planned = list(tables["plans"]["scenario"])
        configured = [entry.get("name", DEFAULT_SCENARIO) for entry in settings.get("scenarios", [{}])]
        scenarios = [name for name in dict.fromkeys([*configured, *planned]) if name in planned]
        whole = cls(published, market, scenarios, None, tables, tables, look)
        return whole.about(scenario if scenario in scenarios else next(iter(scenarios), None))

    def about(self, scenario: str | None) -> Story:
        every = self.of_all_scenarios
        narrowed = {name: rows[rows["scenario"] == scenario] for name, rows in every.items() if "scenario" in rows}
        narrowed |= {f"all_{name}": every[name] for name in ("plans", "plan_channels")}
        return replace(self, scenario=scenario, tables=every | narrowed | {"plan_reviews": every["plan_reviews"]})

    @property
    def notices(self) -> dict[str, str]:
        """What went wrong in this run, and in the last weekly one."""
        run, notices = pd.concat([self.published.standing, self.published.run]), {}
        run = run.drop_duplicates(["run_id", "market"])
        if self.market and len(self.published.tables["runs"]) > 1:
            run = run[run["market"].isin([self.market, ALL])]
        for (run_id, status), faulty in run[run["status"].isin([*STOPPED])].groupby(["run_id", "status"]):
            where = "" if list(faulty["market"]) == [ALL] else f" for {listed(faulty['market'])}"
            heading = f"Run {run_id} of {day(faulty['started_at'].iloc[0])} {STOPPED[status]}{where}"
            models = self.published.tables["runs"]
            models = models[models["market"].isin(faulty["market"])] if where else models
            kept = f"\nThat run made no plan. The last good one, of run {listed(models['run_id'].unique())}, stands."
            notices[heading] = faulty["message"].iloc[0] + (kept if len(models) and not self.published.rejected else "")
        if left_out := self._left_out():
            notices["Not in these totals"] = left_out
        if len(refused := run[run["status"].eq("accepted") & run["job"].eq("weekly") & run["message"].ne("")]):
            notices["A scenario was refused"] = refused["message"].iloc[0]
        return notices

    def _left_out(self) -> str | None:
        """The markets of the project that "All markets" does not add up, each with the reason."""
        if self.market == ALL or (self.market and len(self.published.tables["runs"]) > 1):
            return None
        planned = set(self._market_plans["market"])
        modelled = set(self.published.tables["runs"]["market"])
        ignored = json.loads(self.published.run["settings"].iloc[0])["data"].get("ignore_markets", ())
        groups = {
            "No model has been accepted for {}.": set(self.published.standing["market"]) - modelled - {ALL},
            "This scenario has no plan for {}.": modelled - planned if planned else set(),
            "The settings ignore {}.": set(ignored),
        }
        return " ".join(text.format(listed(sorted(names), 20)) for text, names in groups.items() if names) or None

    @property
    def engine(self) -> str:
        settings = [json.loads(text) for text in self.published.tables["runs"]["settings"].unique()]
        return listed(sorted({one.get("model", {}).get("engine", "bayesian").capitalize() for one in settings}))

    @property
    def constraints(self) -> str:
        """What was asked for, and which of it held the plan back."""
        plans = self._market_plans
        asked, binding = plans["constraints"].dropna(), plans["binding"].iloc[0] if len(plans) == 1 else ""
        return " ".join([*asked.head(1), *([f"The plan touches: {binding}."] if binding else [])])

    @property
    def is_restored(self) -> bool:
        return set(self.published.standing["job"]) == {"restore"}

    @property
    def staleness(self) -> dict[str, str]:
        plans = self.tables["plans"]
        return {trust.STALE: trust.stale(plans.iloc[0])} if plans["is_stale"].any() else {}

    @property
    def verdict(self) -> Verdict | None:
        """Of several markets, the worst."""
        return trust.worst(self.tables["verdicts"])

    @property
    def plan_doubt(self) -> str:
        """What speaks against this scenario's plan, under a verdict of `rely`."""
        is_judged = self.scenario and self.verdict == Verdict.RELY
        return trust.describe_plan_doubt(self.tables["plans"].iloc[0]) if is_judged else ""

    @property
    def is_distrusted(self) -> bool:
        """Whether no gain is to be believed."""
        return set(self.tables["verdicts"]["verdict"]) == {Verdict.DO_NOT_RELY}

    @property
    def answers(self) -> dict[str, str]:
        """By heading, in the order in which they should be read."""
        return self.staleness | self.trust | self.advice | self.news

    @property
    def trust(self) -> dict[str, str]:
        verdicts = self.tables["verdicts"]
        answers = (
            {"Can it be trusted": trust.in_words(verdicts, self.plan_doubt)} if len(self.tables["model_checks"]) else {}
        )
        if self.verdict not in (None, Verdict.RELY):
            answers["What to do next"] = trust.next_step(verdicts)
        return answers

    @property
    def advice(self) -> dict[str, str]:
        if not self.scenario:
            return {}
        plan = self.tables["plans"].iloc[0]
        answers = {
            "What to spend": plan_words.spend(self.tables, self.look),
            "Expected gain": self._gain(),
            "The target": plan_words.target(plan, self.look) if self.market in (None, ALL) else None,
            "Better timing": None if self.verdict == Verdict.DO_NOT_RELY else plan_words.better_timing(plan, self.look),
        }
        return {heading: text for heading, text in answers.items() if text}

    @property
    def news(self) -> dict[str, str]:
        answers = {"What changed": self.changes()} if self.scenario else {}
        if len(self.tables["effectiveness_changes"]) and not self.is_distrusted:
            answers["Better or worse"] = self._better_or_worse()
        designs = self.tables["test_designs"].query("test_status != 'analysed'")
        if len(designs):
            return answers | {
                "Tests under way": " ".join(
                    f"{row.design}, of {row.channel}: {row.message}" for row in designs.itertuples()
                )
            }
        return answers | ({"Test next": text} if (text := self._next_test()) else {})

    @property
    def headline(self) -> dict[str, str]:
        plan = self.tables["plans"].iloc[0]
        promise = {} if self._has_doubtful_gain else plan_words.promise(plan, self.look)
        return {"budget": self.look.money(plan["budget"]), **promise}

    @property
    def _has_doubtful_gain(self) -> bool:
        """Whether some of the gain comes from a model that is not to be relied on."""
        plans = self._market_plans
        return self.is_distrusted or bool(plans["gain"][plans["verdict"] == Verdict.DO_NOT_RELY].any())

    def _gain(self) -> str:
        plan = self.tables["plans"].iloc[0]
        low, high = (self.look.of_kpi(plan[end], signed=True) for end in ("gain_low", "gain_high"))
        if self.is_distrusted and set(self._market_plans["outcome"]) == {KEPT}:
            return "None is claimed. A plan that you ask for by name is optimised all the same."
        if plan["gain_low"] == plan["gain_high"] == 0:
            return "None: this plan is business as usual."
        if self._has_doubtful_gain:
            return f"Not known. A model that is not to be relied on puts it at {low} to {high} in {self.look.kpi}."
        return plan_words.gain(plan, self.look)

    @property
    def _market_plans(self) -> pd.DataFrame:
        return self.tables.get("market_plans", self.tables["plans"])

    def changes(self) -> str:
        if self.is_restored:
            restored = self.published.standing.query("status == 'accepted'")["model_run_id"].max()
            return f"Run {int(restored)} was restored. Its model and plans stand until a new model is accepted."
        return since.in_words(self.tables, self.look)

    def _better_or_worse(self) -> str:
        changes = self.tables["effectiveness_changes"].sort_values("effectiveness_change", key=abs, ascending=False)
        described = [
            f"{self._named(row)} works about {percent(abs(row['effectiveness_change']))} {row['direction']} "
            f"than in {row['since']:%B %Y}"
            for _, row in changes.iterrows()
        ]
        return f"{listed(described, 4)}. Plans allow for that."

    def _next_test(self) -> str | None:
        channels = self.tables.get("market_plan_channels", self.tables["plan_channels"])
        channels = channels[channels["uncertainty_cost"] > 0]
        if channels.empty or self.is_distrusted:
            return None
        most = channels.loc[channels["uncertainty_cost"].idxmax()]
        return (
            f"A lift test on {self._named(most)}. Its uncertainty costs the plan most: "
            f"about {self.look.of_kpi(most['uncertainty_cost'])} in {self.look.kpi}. "
            "To plan one, use mixplan test design."
        )

    def _named(self, row: pd.Series) -> str:
        return row["channel"] if self.market else f"{row['channel']} in {row['market']}"


def _totals(every: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    dates = (
        every["plans"]
        .groupby("scenario")
        .agg(
            first_week=("first_week", "min"),
            latest_start=("first_week", "max"),
            weeks=("weeks", "max"),
            elapsed_weeks=("elapsed_weeks", "max"),
            goal=("goal", "first"),
            response=("response", "sum"),
        )
    )
    return {
        **{
            name: every[name]
            for name in every
            if name.endswith(("_changes", "_record", "_moves"))
            or name in ("model_checks", "verdicts", "plan_periods", "test_designs", "horizon_roi", "best_frequencies")
        },
        "plans": every["total_plans"].join(dates, on="scenario"),
        "allocations": every["total_allocations"],
        "channel_roi": every["total_channel_roi"],
        **{name: every[f"total_{name}"] for name in TOTALLED},
        "market_plans": every["plans"],
        "market_plan_channels": every["plan_channels"],
        "plan_channels": every["plan_channels"]
        .groupby(["scenario", "channel"], as_index=False)
        .agg({"spend": "sum", "reference_spend": "sum", "is_assumed": "any"}),
    }
