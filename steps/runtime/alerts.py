"""Announces verdicts and failures. A notice that fails never fails the run, and no address is ever shown."""

import logging
import os
from collections.abc import Callable

from zenml import get_step_context
from zenml.client import Client

from gistline_core.messages import log

NOTIFY_VARIABLE = "GISTLINE_NOTIFY_URL"
SECRET_NAME, SECRET_KEY = "gistline", "notify_url"


def announce(title: str, body: str) -> None:
    channels: dict[str, Callable[[str, str], bool]] = {"The stack's alerter": _alerter, "Apprise": _apprise}
    for name, send in channels.items():
        try:
            trouble = None if send(title, body) else "it was not delivered"
        except Exception as error:
            trouble = type(error).__name__  # its text may hold the address
        if trouble:
            log.warning(f"{name} could not send the notice: {trouble}.")


def announce_failure(error: BaseException) -> None:
    """The pipelines' failure hook."""
    context = get_step_context()
    announce_once(f"gistline: {context.pipeline_run.name} failed in {context.step_name}", error)


def announce_once(title: str, error: BaseException) -> None:
    """A firing sees the errors of its steps again, after their hook has."""
    if not vars(error).get("announced"):
        vars(error)["announced"] = True
        cause = "It was interrupted." if isinstance(error, KeyboardInterrupt) else f"{error}"[:1000]
        announce(title, cause or type(error).__name__)


def _alerter(title: str, body: str) -> bool:
    alerter = Client().active_stack.alerter
    return alerter is None or alerter.post(message=f"{title}\n{body}", params=None)


def _apprise(title: str, body: str) -> bool:
    if not (addresses := os.environ.get(NOTIFY_VARIABLE) or _secret_addresses()):
        return True
    import apprise

    logging.getLogger("apprise").disabled = True  # it logs addresses, and ZenML stores the logs
    receivers = apprise.Apprise()
    understood = receivers.add(addresses)
    return bool(receivers.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT) and understood)


def _secret_addresses() -> str | None:
    try:
        return Client().get_secret(SECRET_NAME, allow_partial_name_match=False).secret_values.get(SECRET_KEY)
    except KeyError:
        return None
