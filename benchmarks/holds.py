"""How often real and simulated histories are held, as they are and with a slip planted in them."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import main, reference, settings, show
from mixplan.ingest.intake import read, validate
from mixplan.ingest.merge import Merged
from mixplan.ingest.roles.propose import propose
from mixplan.ingest.surprises import review_values
from mixplan.schemas.settings import Settings
from mixplan.schemas.source import Source

FIRST_WEEKS = 52
SLIPS = 20  # in each file
UNIT_CHANGES = 5  # of those slips
NOT_REPLAYED = ("geox", "matched_markets", "pymc")  # short regional tests, and a file in which `init` finds no spend


def _files() -> dict[str, list[Path]]:
    return {
        "Public files": [
            path for path in sorted(reference("data").glob("*.csv")) if not path.name.startswith(NOT_REPLAYED)
        ],
        "Brands": sorted(reference("brands").glob("*.csv")),
        "Simulated worlds": [
            path for kind in ("field", "worlds") for path in sorted(reference(f"{kind}/data").glob("*.csv"))
        ],
    }


def _make_settings(path: Path) -> Settings:
    """The roles that `init` proposes. A brand's are stated, to leave out its planted columns."""
    if path.parent.name == "brands":
        paid = pd.read_csv(path, nrows=0).filter(regex="_spend$").columns.drop("planted_spend")
        return settings({"path": path, "date": "date", "kpi": "revenue", "paid": [*paid], "context": ["discount_rate"]})
    proposal = propose(Source(path=path))
    roles = ("date", "kpi", "kpi_type", "paid", "organic", "context", "market", "population", "value_per_conversion")
    channels = {name: {"exposure": column} for name, column in proposal.exposure.items()}
    return settings({"path": path} | {role: getattr(proposal, role) for role in roles}, channels=channels)


def _loaded(path: Path) -> Iterator[tuple[Settings, pd.DataFrame, bool]]:
    """Each market of a file, and whether its first load is held."""
    chosen = _make_settings(path)
    intake = validate(read(chosen))
    valid = {history.market for history in intake.valid}
    return ((chosen, merged.frame, market not in valid) for market, merged in intake.merged.items())


def _review_delivery(frame: pd.DataFrame, stored_weeks: int, chosen: Settings) -> tuple[list, list]:
    before = frame.head(stored_weeks).reindex(frame.index)
    merged = Merged(frame, before, pd.DataFrame(True, frame.index, frame.columns), frame.index[0])
    return review_values(merged, chosen)


def _is_held(frame: pd.DataFrame, stored_weeks: int, chosen: Settings) -> bool:
    return any(_review_delivery(frame, stored_weeks, chosen))


def _plant_slips(frame: pd.DataFrame, week: int, name: str, chosen: Settings) -> Iterator[tuple[str, bool]]:
    for column, role in ((chosen.data.kpi, "KPI"), (name, "spend")):
        if frame[column].iloc[week] == 0:
            continue
        hundredfold, tenfold = frame.copy(), frame.head(week + 1).copy()
        hundredfold.loc[frame.index[week], column] *= 100
        tenfold.loc[frame.index[week], column] = 10 * frame[column][:week].replace(0, np.nan).tail(26).median()
        yield f"First loads with one {role} cell times 100", _is_held(hundredfold, 0, chosen)
        yield f"New weeks with ten times the usual {role}", _is_held(tenfold, week, chosen)


def _plant_unit_changes(frame: pd.DataFrame, week: int, name: str, chosen: Settings) -> Iterator[tuple[str, bool]]:
    """Amounts are rounded to cents, so that their digits do not reveal the change."""
    if frame[name].iloc[week] == 0:
        return
    for unit, factor in (("in thousands", 1e-3), ("in cents", 100), ("at zero", 0)):
        converted = frame.copy()
        converted.loc[frame.index[week:], name] *= factor
        converted[name] = converted[name].round(2)
        yield f"New weeks with one channel {unit}", _is_held(converted.head(week + 1), week, chosen)
        if factor:
            yield f"First loads with one channel {unit} from some week on", _is_held(converted, 0, chosen)


def _counts(path: Path) -> pd.DataFrame:
    rows, random = [], np.random.default_rng(0)
    for chosen, frame, is_held in _loaded(path):
        rows.append(("First loads as they are", is_held))
        weeks = range(FIRST_WEEKS, len(frame))
        for week in weeks:
            liftable, refusals = _review_delivery(frame.head(week + 1), week, chosen)
            rows.append(("New weeks as they are", bool(liftable or refusals)))
            rows.append(("New weeks as they are, despite `--accept-data`", bool(refusals)))
        cells = list(zip(random.choice(weeks, SLIPS), random.choice(chosen.data.paid, SLIPS), strict=True))
        rows += [row for week, name in cells for row in _plant_slips(frame, week, name, chosen)]
        rows += [row for week, name in cells[:UNIT_CHANGES] for row in _plant_unit_changes(frame, week, name, chosen)]
    return pd.DataFrame(rows, columns=["Case", "held"])


def holds() -> None:
    with ProcessPoolExecutor() as pool:
        found = pd.concat({kind: pd.concat(pool.map(_counts, paths)) for kind, paths in _files().items()})
    table = found.groupby(["Case", found.index.get_level_values(0)])["held"].agg(
        lambda held: f"{held.sum()} of {len(held)}"
    )
    show("Deliveries that are held", table.unstack().reset_index().to_dict("records"))


if __name__ == "__main__":
    main(holds)
