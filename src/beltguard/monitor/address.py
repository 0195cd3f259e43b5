"""Network addresses whose secrets stay in the environment."""

import os
import re
from string import Template
from urllib.parse import SplitResult, quote, unquote, urlsplit

from beltguard.core.errors import UsageError

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_VARIABLE = re.compile(r"\$(\w+|\{\w+\})", re.ASCII)
# A password may hold any character, so it runs to the last @. `host:554/a@b` is a port and a path.
_LOGIN = re.compile(r"(?P<scheme>\w+://)(?P<user>[^:/]*):(?!\d+/)(?P<password>.*)@(?P<rest>[^@]*)", re.DOTALL)
_IN_QUERY = re.compile(r"[?&_](?:password|passwd|pass|pwd|token)=(?!\$)[^&]", re.IGNORECASE)


def is_address(text: str) -> bool:
    """Whether `text` is a URL, or a variable that holds one."""
    return bool(_URL.match(text) or _VARIABLE.fullmatch(text))


def secret(written: str, key: str) -> str:
    """The value of a setting written as `$NAME`."""
    if not _VARIABLE.fullmatch(written):
        raise UsageError(f"{key}: put the secret in an environment variable, and write $NAME here.")
    return _variable(written.strip("${}"), key)


class Address:
    """A URL written with `$NAME` for its secrets, or as one `$NAME`. It prints as it was written."""

    def __init__(self, written: str, key: str, schemes: tuple[str, ...]) -> None:
        self.written = written
        if _VARIABLE.fullmatch(written):
            url = secret(written, key).strip()
            if login := _LOGIN.fullmatch(url):
                user, password = (quote(unquote(login[part]), safe="") for part in ("user", "password"))
                url = f"{login['scheme']}{user}:{password}@{login['rest']}"
        else:
            login = _LOGIN.fullmatch(written)
            if (login and login["password"] and not _VARIABLE.fullmatch(login["password"])) or _IN_QUERY.search(
                written
            ):
                raise UsageError(
                    f"{key}: the address holds a password. Put it in an environment variable, and write $NAME in its "
                    "place, as in 'rtsp://admin:$CAMERA_PASSWORD@camera/stream' (with the single quotes in a shell)."
                )
            template = Template(written)
            url = template.safe_substitute(
                {name: quote(_variable(name, key), safe="") for name in template.get_identifiers()}
            )
        try:
            self.parts: SplitResult = urlsplit(url, allow_fragments=False)
            usable = self.parts.scheme in schemes and self.parts.hostname and self.parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise UsageError(f"{key}: an address is {' or '.join(f'{one}://' for one in schemes)}host[:port][/path].")
        self.url = self.parts.scheme + url[len(self.parts.scheme) :]

    def __str__(self) -> str:
        return self.written

    __repr__ = __str__


def _variable(name: str, key: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{key}: the environment variable {name} is not set.")
    return os.environ[name]
