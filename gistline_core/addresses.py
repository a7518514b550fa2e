"""Keeps the password and the query of a remote address out of all that is shown or stored.

In a run's settings, each such secret is replaced by the name of an environment variable that holds it, as in
`https://$GISTLINE_SECRET_LOGIN@host/rows.csv`. Only the call that opens the address puts the secret back.
"""

import os
import re
from collections.abc import Callable
from itertools import count
from typing import Any

from gistline_core.errors import InputError, with_outline
from gistline_core.files import hash_values

VARIABLE_PREFIX = "GISTLINE_SECRET_"
"""No other variable is put into an address, since a Hub dataset's card can state addresses too."""
TYPED_PREFIX = f"{VARIABLE_PREFIX}TYPED_"
"""The start of the variables that gistline itself sets, for secrets that the user typed into an address."""

_VARIABLE = re.compile(rf"\$({VARIABLE_PREFIX}\w+)", re.ASCII)
_ADDRESS = re.compile(r"[a-z][\w+.:-]*://", re.IGNORECASE)
_ADDRESS_IN_TEXT = re.compile(r"://[^\s'\"]+")
_SECRET_PART = re.compile(
    r"""
      (?<=://) (?P<login> [^/?]* | [^/:@\[]* : (?! : | \d+[/?] ) [^@]* ) @  # a password may hold a slash
    | (?<=\.zip) \? (?P<zip_query> [^/]* ) (?= /[^/]*$ | /[^?&]*\.\w+$ )    # a member of the zip file follows
    | \? (?P<query> .* )
    """,
    re.VERBOSE,
)


def without_secrets(value: Any) -> Any:
    """An address, or nested settings, without any address's user, password and query."""
    return _map_addresses(lambda address: _SECRET_PART.sub("", address), value)


def with_secrets_in_variables(value: Any) -> Any:
    """An address, or nested settings, with a variable in place of each secret. This process gets those variables."""
    return _map_addresses(_with_variables, value)


def with_secrets(address: str) -> str:
    """The address with the value of each variable that it names. Raises InputError if one is not set."""
    for name in variables_in(address):
        if name not in os.environ:
            cause = f"The address {without_secrets(address)} needs the variable {name}, which is not set here."
            fix = (
                f"Write ${VARIABLE_PREFIX}NAME in place of the secret, and export that variable. "
                "For a step on another machine, give it as a key of one of that step's ZenML secrets."
            )
            raise with_outline(InputError(f"{cause}\n{fix}"), cause)
    return _VARIABLE.sub(lambda match: os.environ[match[1]], address)


def with_typed_secrets(value: Any) -> Any:
    """An address, or nested settings, as the user typed them: the reverse of `with_secrets_in_variables`."""

    def typed(match: re.Match[str]) -> str:
        return os.environ.get(match[1], match[0]) if match[1].startswith(TYPED_PREFIX) else match[0]

    return _map_addresses(lambda address: _VARIABLE.sub(typed, address), value)


def variables_in(value: object) -> list[str]:
    """The names of the variables in an address, or anywhere in settings."""
    return _VARIABLE.findall(str(value))


def redacted(message: str, address: str) -> str:
    """A library's message about an address, without that address's secrets and without those of any other."""
    whole = _VARIABLE.sub(lambda match: os.environ.get(match[1], ""), address)
    message = message.replace(whole, without_secrets(whole))
    # Libraries spell an address in their own way, and name the one that they were redirected to.
    message = _ADDRESS_IN_TEXT.sub(lambda match: _SECRET_PART.sub("", match[0]), message)

    for match in _SECRET_PART.finditer(whole if _ADDRESS.match(whole) else ""):
        if _is_secret(match, whole):
            # A parser that stumbles over a password quotes the piece of it before the next slash.
            secret = match["login"].rpartition(":")[2] if match["login"] else _text_of(match)
            for piece in filter(None, re.split("[/?#]", secret)):
                message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "…", message)
    return message


def _map_addresses(function: Callable[[str], str], value: Any) -> Any:
    """A copy of the value with the function applied to every address, however deeply it is nested."""
    if isinstance(value, dict):
        return {key: _map_addresses(function, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_map_addresses(function, inner) for inner in value]
    return function(value) if isinstance(value, str) and _ADDRESS.match(value) else value


def _with_variables(address: str) -> str:
    """The address with a variable in place of each secret part. A part that names a variable stays as it is."""

    def replace(match: re.Match[str]) -> str:
        if not _is_secret(match, address) or variables_in(match[0]):
            return match[0]
        name = _set_variable(address, _text_of(match))
        return f"${name}@" if match["login"] else f"?${name}"

    return _SECRET_PART.sub(replace, address)


def _text_of(match: re.Match[str]) -> str:
    """The login or the query that was matched, without its `@` or `?`."""
    return match["login"] or match["zip_query"] or match["query"] or ""


def _is_secret(match: re.Match[str], address: str) -> bool:
    """Whether a part may be a secret. Off the web, a lone name may be Azure's container, and a `?` part of a glob."""
    text = _text_of(match)
    if re.search("https?://", address, re.IGNORECASE):
        return bool(text)
    return ":" in text if match["login"] else bool(re.match(r"[\w.-]+=", text))


def _set_variable(address: str, secret: str) -> str:
    """Puts a secret of the address into an environment variable, and returns the variable's name.

    The name tells nothing of the secret, and is the same whenever a command is repeated. It depends on the rest of the
    address, so that stored settings never send one server the password of another.
    """
    stem = TYPED_PREFIX + hash_values(without_secrets(address))[:8].upper()
    names = (f"{stem}_{number}" for number in count(1))
    name = next(name for name in names if os.environ.get(name, secret) == secret)
    os.environ[name] = secret
    return name
