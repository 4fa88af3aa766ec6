-- Kept to SQL that both DuckDB 1.0 and PostgreSQL can read. The other latest_ views follow a pattern, in views.py.
CREATE VIEW latest_runs AS
WITH chosen AS (SELECT * FROM runs WHERE status = 'accepted' AND job IN ('weekly', 'restore')),
newest AS (SELECT market, max(run_id) AS run_id FROM chosen GROUP BY market)
SELECT runs.* FROM newest
JOIN chosen ON chosen.market = newest.market AND chosen.run_id = newest.run_id
JOIN runs ON runs.market = chosen.market AND runs.run_id = chosen.model_run_id
WHERE runs.market IN (SELECT market FROM runs WHERE run_id = (SELECT max(run_id) FROM chosen));

CREATE VIEW latest_plans AS
WITH newest AS (
    SELECT plans.market, scenario, max(plans.run_id) AS run_id
    FROM plans JOIN latest_runs AS latest ON latest.market = plans.market AND latest.run_id = plans.model_run_id
    GROUP BY plans.market, scenario
),
dated AS (
    SELECT plans.*, plans.first_week + CAST(ceil(3.5 * plans.weeks) AS INTEGER) AS stale_from
    FROM plans JOIN newest USING (run_id, market, scenario)
)
SELECT dated.*, extract(epoch FROM now()) >= extract(epoch FROM stale_from) AS is_stale, verdicts.verdict
FROM dated LEFT JOIN verdicts ON verdicts.run_id = dated.model_run_id AND verdicts.market = dated.market;

CREATE VIEW latest_allocations AS
SELECT allocations.*, is_stale, verdict FROM allocations JOIN latest_plans USING (run_id, market, scenario);

-- A plan that ended long ago is not reviewed again, and keeps its last review.
CREATE VIEW latest_plan_reviews AS
WITH newest AS (
    SELECT review.market, plan_run_id, scenario, max(review.run_id) AS run_id FROM plan_reviews AS review
    JOIN latest_runs AS latest ON latest.market = review.market AND review.run_id <= latest.run_id
    WHERE review.run_id = latest.run_id OR review.observed_weeks = review.weeks
    GROUP BY review.market, plan_run_id, scenario
)
SELECT plan_reviews.* FROM plan_reviews JOIN newest USING (run_id, market, plan_run_id, scenario);

CREATE VIEW latest_plan_reviews_totals AS
WITH newest AS (
    SELECT plan_run_id, scenario, max(run_id) AS run_id FROM plan_reviews_totals
    WHERE (SELECT count(*) FROM latest_runs) > 1 AND plan_run_id IN (SELECT plan_run_id FROM latest_plan_reviews)
        AND (observed_weeks = weeks
            OR run_id = (SELECT max(run_id) FROM runs WHERE status = 'accepted' AND job IN ('weekly', 'restore')))
    GROUP BY plan_run_id, scenario
)
SELECT plan_reviews_totals.* FROM plan_reviews_totals JOIN newest USING (run_id, plan_run_id, scenario);

CREATE VIEW run_inputs AS
SELECT used.run_id, used.market, seen.week, used.variable, used.role, seen.value, seen.level
FROM run_variables AS used
JOIN runs ON runs.run_id = used.run_id AND runs.market = used.market
JOIN observations AS seen ON seen.market = used.market AND seen.variable = used.variable
WHERE seen.run_id <= used.run_id AND used.run_id < coalesce(seen.replaced_in_run_id, 2147483647)
    AND seen.week BETWEEN runs.first_week AND runs.last_week;

-- Not made from run_inputs, which would first be worked out for every run.
CREATE VIEW latest_observations AS
SELECT latest.run_id, latest.market, seen.week, seen.variable, used.role, seen.value, seen.level
FROM latest_runs AS latest
JOIN run_variables AS used ON used.run_id = latest.run_id AND used.market = latest.market
JOIN observations AS seen ON seen.market = used.market AND seen.variable = used.variable
WHERE seen.run_id <= latest.run_id AND latest.run_id < coalesce(seen.replaced_in_run_id, 2147483647)
    AND seen.week BETWEEN latest.first_week AND latest.last_week;

CREATE VIEW input_changes AS
SELECT runs.run_id, runs.market, seen.week, seen.variable,
    CASE WHEN earlier.run_id IS NULL THEN 'new' ELSE 'restated' END AS change,
    seen.value, seen.level, earlier.value AS previous_value, earlier.level AS previous_level
FROM runs
JOIN observations AS seen ON seen.market = runs.market AND seen.run_id > runs.previous_run_id
    AND seen.run_id <= runs.run_id AND runs.run_id < coalesce(seen.replaced_in_run_id, 2147483647)
LEFT JOIN observations AS earlier
    ON earlier.market = seen.market AND earlier.week = seen.week AND earlier.variable = seen.variable
    AND earlier.run_id <= runs.previous_run_id AND runs.previous_run_id < earlier.replaced_in_run_id
WHERE runs.job = 'weekly' AND runs.status IN ('accepted', 'rejected')
    AND (seen.value IS DISTINCT FROM earlier.value OR seen.level IS DISTINCT FROM earlier.level);

CREATE VIEW roi_changes AS
SELECT runs.run_id, runs.market, runs.previous_run_id, later.channel, later.spend, later.roi,
    earlier.roi AS previous_roi, later.roi / nullif(earlier.roi, 0) - 1 AS roi_change
FROM runs
JOIN channel_roi AS later ON later.run_id = runs.run_id AND later.market = runs.market
LEFT JOIN channel_roi AS earlier
    ON earlier.run_id = runs.previous_run_id AND earlier.market = runs.market AND earlier.channel = later.channel
WHERE runs.status = 'accepted' AND runs.previous_run_id IS NOT NULL;

CREATE VIEW plan_changes AS
WITH weekly AS (
    SELECT run_id, market, scenario, channel, spend / weeks AS spend
    FROM plan_channels JOIN plans USING (run_id, market, scenario)
)
SELECT runs.run_id, runs.market, runs.previous_run_id, later.scenario, later.channel,
    later.spend AS weekly_spend, earlier.spend AS previous_weekly_spend, runs.verdict
FROM runs
JOIN weekly AS later ON later.run_id = runs.run_id AND later.market = runs.market
LEFT JOIN weekly AS earlier ON earlier.run_id = runs.previous_run_id AND earlier.market = runs.market
    AND earlier.scenario = later.scenario AND earlier.channel = later.channel
WHERE runs.previous_run_id IS NOT NULL;

CREATE VIEW forecast_accuracy AS
SELECT past.run_id, past.market, past.scenario, past.week,
    CAST((past.week - plans.first_week) / 7 + 1 AS INTEGER) AS weeks_ahead,
    past.predicted, past.predicted_low, past.predicted_high, seen.value AS actual,
    seen.value BETWEEN past.predicted_low AND past.predicted_high AS covered
FROM forecasts AS past
JOIN plans ON plans.run_id = past.run_id AND plans.market = past.market AND plans.scenario = past.scenario
JOIN runs ON runs.run_id = past.run_id AND runs.market = past.market
JOIN observations AS seen ON seen.market = past.market AND seen.week = past.week AND seen.variable = runs.kpi
WHERE seen.replaced_in_run_id IS NULL;

CREATE VIEW spend_against_plan AS
SELECT past.run_id, past.market, past.scenario, past.week, past.channel, past.spend, seen.value AS actual_spend
FROM allocations AS past
JOIN observations AS seen ON seen.market = past.market AND seen.week = past.week AND seen.variable = past.channel
WHERE seen.replaced_in_run_id IS NULL;

-- Totals. Intervals come from draws, except that a single market keeps its own.
-- Apart from rely, the worse verdict sorts last.
CREATE VIEW total_channel_roi AS
WITH latest AS (SELECT channel_roi.* FROM channel_roi JOIN latest_runs USING (run_id, market)),
summed AS (
    SELECT channel, draw, sum(drawn.contribution * latest.roi * latest.spend / nullif(latest.contribution, 0)) AS worth
    FROM contribution_draws AS drawn JOIN latest USING (run_id, market, channel) GROUP BY channel, draw
),
spread AS (
    SELECT channel, percentile_cont(0.05) WITHIN GROUP (ORDER BY worth) AS low,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY worth) AS high
    FROM summed GROUP BY channel
)
SELECT channel, CAST(count(*) AS INTEGER) AS markets, sum(spend) AS spend, sum(contribution) AS contribution,
    sum(roi * spend) / nullif(sum(spend), 0) AS roi,
    CASE WHEN count(*) = 1 THEN min(roi_low) ELSE min(low) / nullif(sum(spend), 0) END AS roi_low,
    CASE WHEN count(*) = 1 THEN min(roi_high) ELSE min(high) / nullif(sum(spend), 0) END AS roi_high,
    sum(profit) AS profit, min(break_even_roi) AS break_even_roi
FROM latest LEFT JOIN spread USING (channel) GROUP BY channel;

CREATE VIEW total_plans AS
WITH summed AS (
    SELECT scenario, draw, sum(drawn.gain) AS total, sum(drawn.profit_gain) AS profit,
        sum(drawn.better_timing_gain) AS timing, sum(extra_return) / nullif(sum(extra_spend), 0) AS extra,
        sum(extra_profit) AS payback, bool_or(goal = 'max_profit') AS is_for_profit
    FROM gain_draws AS drawn JOIN latest_plans USING (run_id, market, scenario) GROUP BY scenario, draw
),
spread AS (
    SELECT scenario, percentile_cont(0.05) WITHIN GROUP (ORDER BY total) AS low,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY total) AS high,
        percentile_cont(0.05) WITHIN GROUP (ORDER BY profit) AS profit_low,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY profit) AS profit_high,
        percentile_cont(0.05) WITHIN GROUP (ORDER BY timing) AS timing_low,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY timing) AS timing_high,
        percentile_cont(0.05) WITHIN GROUP (ORDER BY extra) AS extra_low,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY extra) AS extra_high,
        avg(CAST(CAST(CASE WHEN is_for_profit THEN profit ELSE total END > 0 AS INTEGER) AS DOUBLE PRECISION)) AS chance,
        avg(CAST(CAST(timing > 0 AS INTEGER) AS DOUBLE PRECISION)) AS timing_chance,
        avg(CAST(CAST(payback > 0 AS INTEGER) AS DOUBLE PRECISION)) AS payback_chance
    FROM summed GROUP BY scenario
),
trust AS (
    SELECT scenario, count(*) = 1 AS is_single, count(*) FILTER (WHERE verdict = 'do_not_rely' AND gain <> 0) = 0 AS is_trusted,
        coalesce(max(nullif(verdict, 'rely')), max(verdict)) AS worst_verdict
    FROM latest_plans GROUP BY scenario
)
SELECT scenario, CAST(count(*) AS INTEGER) AS markets, sum(budget) AS budget, sum(reference_budget) AS reference_budget,
    sum(gain) FILTER (WHERE is_trusted) AS gain,
    min(CASE WHEN is_single THEN gain_low ELSE low END) AS gain_low,
    min(CASE WHEN is_single THEN gain_high ELSE high END) AS gain_high,
    min(CASE WHEN is_single THEN probability_of_gain ELSE chance END) FILTER (WHERE is_trusted) AS probability_of_gain,
    sum(profit_gain) FILTER (WHERE is_trusted) AS profit_gain,
    min(CASE WHEN is_single THEN profit_gain_low ELSE profit_low END) AS profit_gain_low,
    min(CASE WHEN is_single THEN profit_gain_high ELSE profit_high END) AS profit_gain_high,
    sum(better_timing_gain) FILTER (WHERE is_trusted) AS better_timing_gain, sum(spent) AS spent,
    sum(kpi_so_far) AS kpi_so_far, sum(period_kpi) AS period_kpi, min(kpi_target) AS kpi_target,
    min(probability_of_target) AS probability_of_target, min(stale_from) AS stale_from, bool_or(is_stale) AS is_stale,
    worst_verdict AS verdict,
    min(CASE WHEN is_single THEN better_timing_gain_low ELSE timing_low END) AS better_timing_gain_low,
    min(CASE WHEN is_single THEN better_timing_gain_high ELSE timing_high END) AS better_timing_gain_high,
    min(CASE WHEN is_single THEN probability_of_better_timing ELSE timing_chance END) FILTER (WHERE is_trusted)
        AS probability_of_better_timing,
    sum(extra_spend) AS extra_spend,
    sum(extra_roi * extra_spend) FILTER (WHERE is_trusted) / nullif(sum(extra_spend), 0) AS extra_roi,
    min(CASE WHEN is_single THEN extra_roi_low ELSE extra_low END) AS extra_roi_low,
    min(CASE WHEN is_single THEN extra_roi_high ELSE extra_high END) AS extra_roi_high,
    min(CASE WHEN is_single THEN probability_of_payback ELSE payback_chance END) FILTER (WHERE is_trusted)
        AS probability_of_payback
FROM latest_plans JOIN spread USING (scenario) JOIN trust USING (scenario) GROUP BY scenario, worst_verdict;

CREATE VIEW total_allocations AS
SELECT scenario, week, channel, sum(spend) AS spend, sum(reference_spend) AS reference_spend,
    bool_or(beyond_seen) AS beyond_seen, bool_or(is_stale) AS is_stale, min(month) AS month, min(quarter) AS quarter,
    coalesce(max(nullif(verdict, 'rely')), max(verdict)) AS verdict
FROM allocations JOIN latest_plans USING (run_id, market, scenario) GROUP BY scenario, week, channel;
