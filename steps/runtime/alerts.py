"""Sends notices of verdicts and failures. A notice that fails never fails the run, and no address is ever shown.

A notice may go to a public service, so it quotes nothing of the data.
"""

import logging
import os
from collections.abc import Callable

from zenml import get_step_context
from zenml.client import Client

from gistline_core.errors import outline_of
from gistline_core.messages import log
from gistline_core.promotion.explanation import explain
from gistline_core.promotion.verdict import Verdict

NOTIFY_VARIABLE = "GISTLINE_NOTIFY_URL"
SECRET_NAME = "gistline"
SECRET_KEY = "notify_url"


def announce(title: str, body: str) -> None:
    """Sends a notice through the stack's alerter and through Apprise, and logs a warning for each that fails."""
    channels: dict[str, Callable[[str, str], bool]] = {
        "The stack's alerter": _send_with_alerter,
        "Apprise": _send_with_apprise,
    }
    for name, send in channels.items():
        try:
            trouble = None if send(title, body) else "it was not delivered"
        except Exception as error:
            trouble = type(error).__name__  # the error's message may hold the address
        if trouble:
            log.warning(f"{name} could not send the notice: {trouble}.")


def announce_verdict(model: str, verdict: Verdict) -> None:
    """Sends a notice of a verdict, with its reason but without the value of any slice."""
    outcome = "was promoted" if verdict.promoted else "was not promoted"
    if verdict.waits:
        outcome = "waits for a review"
    announce(f"gistline: {model} {outcome}", explain(verdict, quote=False))


def announce_failure(error: BaseException) -> None:
    """Sends a notice that the running step has failed. This is the pipelines' failure hook."""
    context = get_step_context()
    announce_once(f"gistline: {context.pipeline_run.name} failed in {context.step_name}", error)


def announce_once(title: str, error: BaseException) -> None:
    """Sends a notice with the error's outline, unless one was already sent for this exception object.

    A scheduled run catches the errors of its steps again, after the failure hook has announced them.
    """
    if vars(error).get("announced"):
        return
    vars(error)["announced"] = True
    outline = outline_of(error)
    # The file is not named, because in a folder of documents its name is data too.
    place = f" See line {outline.line}." if outline.line else ""
    announce(title, f"{outline.cause}{place}\nThe run's log says more.")


def _send_with_alerter(title: str, body: str) -> bool:
    """Posts a notice with the stack's alerter. Returns True if it was delivered, or if the stack has no alerter."""
    alerter = Client().active_stack.alerter
    return alerter is None or alerter.post(message=f"{title}\n{body}", params=None)


def _send_with_apprise(title: str, body: str) -> bool:
    """Sends a notice to the Apprise addresses. Returns True if all of them got it, or if there are none."""
    addresses = os.environ.get(NOTIFY_VARIABLE) or _secret_addresses()
    if not addresses:
        return True

    import apprise

    logging.getLogger("apprise").disabled = True  # Apprise logs addresses, and ZenML stores the logs
    receivers = apprise.Apprise()
    understood = receivers.add(addresses)
    return bool(receivers.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT) and understood)


def _secret_addresses() -> str | None:
    """The Apprise addresses in gistline's ZenML secret, or None if the secret or its key is missing."""
    try:
        return Client().get_secret(SECRET_NAME, allow_partial_name_match=False).secret_values.get(SECRET_KEY)
    except KeyError:
        return None
