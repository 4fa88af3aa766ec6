"""Send a message to chats and mailboxes. Here even the path of a URL is a secret, so none is ever shown."""

import logging
import re
from collections.abc import Sequence

import apprise

from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError

MOST_CHARACTERS = 3500

# Apprise's own log lines may quote a URL, or a server's answer to it.
logging.getLogger("apprise").disabled = True


def send(urls: Sequence[Address], title: str, text: str, is_trouble: bool) -> list[str]:
    """Returns what went wrong with each URL that did not get the message."""
    faults = []
    kind = apprise.NotifyType.WARNING if is_trouble else apprise.NotifyType.INFO
    for number, url in enumerate(urls, 1):
        try:
            service = service_of(url, number)
            body = f"{title}\n\n{text}"[:MOST_CHARACTERS]
            if not service.notify(body, title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT):
                faults.append(f"URL no. {number} of [alerts] did not take the message.")
        except InputError as error:
            faults.append(str(error))
    return faults


def service_of(url: Address, number: int) -> apprise.Apprise:
    """A web address that Apprise does not know gets JSON with a `text`, which is what most chat webhooks take."""
    service, written = apprise.Apprise(), url.resolved()
    plain_webhook = re.sub("^http", "json", written) + ("&" if "?" in written else "?") + ":message=text"
    if not (service.add(written) or (written.startswith("http") and service.add(plain_webhook))):
        raise InputError(f"URL no. {number} of [alerts] is not a webhook's, nor one that Apprise knows.")
    return service
