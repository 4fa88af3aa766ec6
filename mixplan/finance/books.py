"""All of finance's answers for one market or for several, and their published tables."""

from dataclasses import dataclass

import pandas as pd

from mixplan.finance import period_roi
from mixplan.finance.due_to import due_to, due_to_table, recent_comparisons
from mixplan.finance.reviews import review, review_table
from mixplan.finance.sums import Sums
from mixplan.model.fitted import Model
from mixplan.model.threads import one_thread
from mixplan.periods import PERIOD_TYPES
from mixplan.schemas.settings import Settings


@dataclass(frozen=True, eq=False)
class Books:
    months: Sums
    changes: Sums | None
    reviews: Sums | None
    markets: int = 1

    @classmethod
    def of(cls, model: Model, past_plans: pd.DataFrame) -> Books:
        with one_thread():
            comparisons = recent_comparisons(model.history)
            changes = due_to(model, comparisons) if comparisons else None
            return cls(period_roi.by_month(model), changes, review(model, past_plans))

    def plus(self, other: Books) -> Books:
        months = Sums.total([self.months, other.months])
        return Books(
            months,
            _either(self.changes, other.changes),
            _either(self.reviews, other.reviews),
            self.markets + other.markets,
        )

    def tables(self, settings: Settings) -> dict[str, pd.DataFrame]:
        tables = {"period_roi": period_roi.roi_table(self.months, settings.data, PERIOD_TYPES)}
        if settings.groups:
            period_types = [*PERIOD_TYPES, period_roi.WHOLE]
            tables["group_roi"] = period_roi.roi_table(self.months, settings.data, period_types, settings.groups)
        if self.changes:
            tables["due_to"] = due_to_table(self.changes, self.markets)
        if self.reviews:
            tables["plan_reviews"] = review_table(self.reviews, self.markets)
        return tables


def _either(*sums: Sums | None) -> Sums | None:
    present = [part for part in sums if part]
    return Sums.total(present) if present else None
