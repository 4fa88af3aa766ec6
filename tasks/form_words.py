"""Messages name commands and their options. Somebody who works in the Prefect UI needs the forms' own words."""

import re

IN_FORM = {
    r"run `mixplan run --accept-data`": "start the weekly run again with `accept_data` switched on",
    r"`mixplan run --accept-data`": "the weekly run with `accept_data` switched on",
    r"`(mixplan run )?--replace-history`": "the weekly run's switch `replace_history`",
    r"use `--replace`": "switch on `replace`",
    r"`mixplan status` lists the recent runs": "The form lists those that can be restored",
    r"(?<=\. )`mixplan run`": "The weekly run",
    r"`mixplan run`": "the weekly run",
    r"plan channels\.(.+?)\.min:": r"`floor` of \1:",
    r"plan channels\.(.+?)\.max:": r"`cap` of \1:",
    r"plan channels\.(.+?)\.(weekly_min|min_flight):": r"`\2` of \1:",
    r"(?m)^(- )?plan (\w+):": r"\1`\2`:",
    r"`min`": "`floor`",
    r"`max`": "`cap`",
    r"`file`": "`what_if`",
    r"(?<=\. )the weekly": "The weekly",
}


def in_form_words(message: str) -> str:
    for pattern, words in IN_FORM.items():
        message = re.sub(pattern, words, message)
    return message
