"""What a column's name suggests. A name is only evidence: the values must agree."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPEND = _words("spend spends spending spent cost costs mdsp budget investment kosten ausgaben gasto adspend")
EXPOSURE = _words("impression impressions imps impr clicks grp grps trp trps views reach mdip")
FREQUENCY = _words("frequency freq")
ORGANIC = _words("organic newsletter email emails sms crm push")
CHANNELS = _words(
    """tv television ctv radio audio podcast cinema ooh outdoor billboard billboards print press newspaper magazine
    search sem ppc adwords bing google social facebook fb meta instagram ig tiktok snapchat pinterest linkedin twitter
    reddit youtube yt video olv vod display banner banners programmatic digital native affiliate affiliates influencer
    influencers sponsorship retargeting catalog catalogue flyers leaflets ads advertising media marketing"""
)
# In order of preference: money before counts, and a word that says only "the target" last.
REVENUE = _words("revenue revenues sales umsatz turnover gmv ventas omzet")
CONVERSIONS = _words("conversions orders signups leads installs bookings transactions units subscriptions customers")
TARGET = _words("kpi target y response outcome")
CONTEXT = _words(
    """context control competitor competitors competition price prices promo promos promotion promotions discount
    markdown mrkdn event events holiday holidays hldy temperature temp weather rain rainfall precipitation snow sun
    sunshine cpi inflation unemployment gdp index confidence sentiment covid lockdown stores distribution trend trends
    seasonality frequency"""
)
OF_OTHERS = _words("competitor competitors competition context control")  # measures of someone else's business
NOT_THE_KPI = OF_OTHERS | _words("market category per rate share price promo population forecast force plan staff tax")
AUDIENCE = _words("likes followers fans subscribers volume queries sessions visits users adstock adstocked score")
VARIANTS = _words("net gross planned actual booked total weekly media paid")  # of one channel's spend
ANY_COST = _words("cost costs kosten budget")  # which need not be marketing's
COST_OF_SALES = _words("goods cogs sold sales unit shipping delivery fulfilment fulfillment labour labor living")
RATIOS = _words("cpc cpm cpa ctr roas roi")
RATES = RATIOS | _words("rate ratio share pct percent percentage cvr cr aov arpu sov")  # as a name's last word
RATE_PREFIXES = _words("pct percent taux tasa")
AVERAGES = _words("avg average mean median")
PERIODS = _words("day week date")  # an amount per day is additive
COUNTS = REVENUE | CONVERSIONS | EXPOSURE | CHANNELS
MARKETS = _words("market geo region country state dma brand store")
CALENDAR = _words("yr year qtr quarter month wk week prd seas index unnamed id")
ROBYN_SUFFIXES = {"_S": "spend", "_I": "impressions", "_P": "clicks", "_B": "context"}


def words_of(name: str) -> list[str]:
    """`tvSpend`, `TV spend` and Robyn's `tv_S` are all tv and spend."""
    for suffix, word in ROBYN_SUFFIXES.items():
        name = re.sub(f"{suffix}$", f" {word}", name)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-zA-Z]{2})(?=[A-Z][a-z])", " ", name).lower())


def has_word(name: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_of(name))


def channel_of(name: str) -> tuple[str, ...]:
    """What is left of a name without the words for what it measures."""
    return tuple(word for word in words_of(name) if word not in SPEND | EXPOSURE | VARIANTS)
