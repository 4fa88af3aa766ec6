"""A URL from the settings. It may hold a secret, so it is printed and stored without its credentials."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote, unquote

from pydantic import PlainSerializer, PlainValidator

from mixplan.schemas.problems import InputError

VARIABLE = re.compile(r"\$\{(\w+)\}")
SCHEME = re.compile(r"[a-zA-Z][\w+.-]+://")
# Up to the last @ before any query, since people type passwords without escaping them.
PASSWORD = re.compile(r"^[^:]+://[^:/@]*:([^@]*(?:@[^@?]*)*)@")
HIDDEN = "***"


@dataclass(frozen=True, repr=False)
class Address:
    written: str

    @staticmethod
    def is_one(text: object) -> bool:
        return isinstance(text, str) and bool(SCHEME.match(text.strip()) or VARIABLE.match(text.strip()))

    @classmethod
    def of(cls, text: Any) -> Address:
        if isinstance(text, cls):
            return text
        if not cls.is_one(text):  # the text is not repeated, since it may be a password
            raise ValueError("give a URL in quotes, which starts like postgresql:// or s3://, or else ${NAME}")
        return cls(text.strip())

    def __str__(self) -> str:
        """Without its user, password and query, and with any ${NAME} as it is written."""
        start = SCHEME.match(self.written)
        scheme = start[0] if start else ""
        credentials, _, place = self.written.removeprefix(scheme).rpartition("@")
        return scheme + (HIDDEN if "?" in credentials else re.split(r"[?#;]", place)[0])

    __repr__ = __str__

    @property
    def is_safe_to_store(self) -> bool:
        """Whether every secret of it is left to the environment."""
        return all(VARIABLE.fullmatch(secret) for secret in _secrets_of(self.written))

    def resolved(self) -> str:
        """With each ${NAME} read from the environment. One that stands for a user or a password is escaped."""

        def value(variable: re.Match[str]) -> str:
            if not (found := os.environ.get(variable[1])):
                raise InputError(f"A URL in the settings uses {variable[0]}, which is not set in the environment.")
            is_credential = variable.start() > 0 and "@" in self.written[variable.end() :].partition("?")[0]
            return quote(found, safe="") if is_credential else found

        return VARIABLE.sub(value, self.written)

    def with_escaped_password(self) -> str:
        url = self.resolved()
        if not (found := PASSWORD.match(url)):
            return url
        return url[: found.start(1)] + quote(found[1], safe="%") + url[found.end(1) :]

    def scrubbed(self, message: object) -> str:
        """Another program's message, on one line and without anything of this URL that may be secret."""
        secrets = {*_secrets_of(self.resolved()), *(os.environ[name] for name in VARIABLE.findall(self.written))}
        forms = {form for secret in secrets for form in (secret, unquote(secret), quote(secret, safe="")) if form}
        text = str(message)
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, HIDDEN)
        return " ".join(text.split())


def _secrets_of(url: str) -> list[str]:
    options = parse_qsl(url.partition("?")[2])
    secret_options = [value for key, value in options if re.search("pass|pwd|secret|token|key|sig|cred", key, re.I)]
    return [*PASSWORD.findall(url), *secret_options]


Url = Annotated[Address, PlainValidator(Address.of), PlainSerializer(str)]
