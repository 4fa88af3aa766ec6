"""Which currencies a table's amounts are in. Amounts in two of them must never be added."""

import re
from collections.abc import Collection, Iterable
from itertools import combinations

from mixplan.ingest.files.grid import TOP_ROWS, Grid, as_text, fold

_ISO_4217 = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF
    CLP CNH CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL
    HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD
    MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR
    RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH
    UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG
"""
CODES = frozenset(_ISO_4217.split())
DOLLARS_AND_PESOS = frozenset(
    code for code in CODES if code.endswith("D") or code in ("MXN", "ARS", "CLP", "COP", "BRL")
)
# The codes that each sign or local name can stand for.
SIGNS: dict[str, Collection[str]] = {
    "$": DOLLARS_AND_PESOS,
    "US$": {"USD"},
    "R$": {"BRL"},
    "A$": {"AUD"},
    "AU$": {"AUD"},
    "C$": {"CAD"},
    "CA$": {"CAD"},
    **{f"{code[:2]}$": {code} for code in ("NZD", "HKD", "SGD", "TWD", "MXN", "ARS", "CLP", "COP", "TTD", "BZD")},
    "S$": {"SGD"},
    "NT$": {"TWD"},
    "RD$": {"DOP"},
    "N$": {"NAD"},
    "J$": {"JMD"},
    "EC$": {"XCD"},
    "€": {"EUR"},
    "EURO": {"EUR"},
    "£": {"GBP", "EGP"},
    "¥": {"JPY", "CNY"},
    "E£": {"EGP"},
    "GB£": {"GBP"},
    "JP¥": {"JPY"},
    "CN¥": {"CNY"},
    "円": {"JPY"},
    "元": {"CNY"},
    "RMB": {"CNY"},
    "₩": {"KRW"},
    "원": {"KRW"},
    "₹": {"INR"},
    "RS": {"INR", "PKR", "LKR", "NPR"},
    "₽": {"RUB"},
    "РУБ": {"RUB"},
    "₺": {"TRY"},
    "TL": {"TRY"},
    "KR": {"SEK", "NOK", "DKK", "ISK"},
    "ZŁ": {"PLN"},
    "KČ": {"CZK"},
    "FT": {"HUF"},
    "FR": {"CHF"},
    "SFR": {"CHF"},
    "LEI": {"RON", "MDL"},
    "R": {"ZAR"},
    "RP": {"IDR"},
    "RM": {"MYR"},
}
HEADING = re.compile(r"(?:currency|ccy|curr\b|währung|waehrung|devise|moneda|moeda|valuta)")
WIDELY_USED = frozenset({"USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD"})


def is_currency(text: str) -> bool:
    return text in CODES or text in SIGNS


def are_mixed(currencies: Iterable[str]) -> bool:
    """`$` beside `USD` is one currency written in two ways, and `$` beside `EUR` is two."""
    meanings = [set(SIGNS.get(currency, {currency})) for currency in set(currencies)]
    return any(not first & second for first, second in combinations(meanings, 2))


def currency_columns(grid: Grid, ignored: Collection[str]) -> dict[str, set[str]]:
    """Each column that states its row's currency, by its heading or by its values, with the currencies in it."""
    found = {}
    for place, name in enumerate(grid.cells.columns):
        if fold(name) in map(fold, ignored):
            continue
        cells = grid.cells.iloc[:, place]
        first_values = set(as_text(cells.head(TOP_ROWS)).str.upper()) - {""}
        if HEADING.search(fold(name)) or (first_values & WIDELY_USED and first_values <= CODES):
            found[name] = {text for text in as_text(cells.drop_duplicates()).str.upper() if _names_a_currency(text)}
    return found


def _names_a_currency(text: str) -> bool:
    """In a column of currencies, that is any word, such as `US Dollar`; but not a rate of exchange."""
    return is_currency(text) or bool(re.fullmatch(r"[^\W\d][^\d/]{3,}", text) and text not in ("NONE", "NULL", "TOTAL"))


def named_currency(heading: str) -> str | None:
    """The currency in a heading such as `Spend (EUR)`, whose amounts are then in it whatever their row says."""
    words = re.findall(r"[A-Z]+", heading.upper())
    return next((word for word in words if word in WIDELY_USED), None)
