"""Downloads models from the Hugging Face hub. The small files come first, so that a wrong choice costs little."""

import re
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.inference.hub import SMALL_FILES, cached_folder, download, has_weights, whole_model
from gistline_core.messages import log

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def pin_revision(hub_id: str, revision: str | None, local_files_only: bool) -> str:
    """The hash of the commit that `revision` names on the hub, whose small files are downloaded on the way.

    Offline, or if the hub cannot be reached, it is the commit that was downloaded last for that revision.
    """
    from huggingface_hub import constants, model_info
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    offline = local_files_only or constants.HF_HUB_OFFLINE
    trouble = "downloads are turned off"
    if not offline:
        try:
            model_info(hub_id, revision=revision, timeout=10)
            return download(hub_id, revision, SMALL_FILES).name
        except (HfHubHTTPError, HFValidationError) as error:
            status = error.response.status_code if isinstance(error, HfHubHTTPError) else 400
            if status in (400, 401, 403, 404):
                model = f"{hub_id} at revision {revision}" if revision else hub_id
                raise InputError(
                    f"There is no model {model}: "
                    "it is not a folder, a registered name, or a hub model open to you.\n"
                    "Use small, base or large, check the spelling, or run `hf auth login` for a private model."
                ) from error
            trouble = f"the hub at {constants.ENDPOINT} answers with error {status}"
        except InputError:
            raise
        except Exception as error:  # each HTTP client has its own errors for a dead network
            trouble = f"the hub at {constants.ENDPOINT} cannot be reached ({type(error).__name__})"

    folder = cached_folder(hub_id, revision)
    if not folder:
        raise InputError(
            f"{hub_id} has not been downloaded yet, and {trouble}.\n"
            "Check the connection and HF_HUB_OFFLINE, or name a folder that holds the model."
        )
    if not offline:
        log.warning(f"Using the downloaded copy of {hub_id}, since {trouble}.")
    return folder.name


def hub_folder(hub_id: str, commit: str | None, weights: bool, local_files_only: bool) -> Path:
    """The local folder of a hub model at this commit, downloaded if need be.

    Without `weights`, only the small files, such as the config and the tokenizer, are sure to be there.
    """
    folder = cached_folder(hub_id, commit)
    if folder and (not weights or has_weights(folder)):
        return folder
    if local_files_only:
        raise InputError(f"{hub_id} has not been downloaded whole. Run once without model.local_files_only.")
    return whole_model(hub_id, commit) if weights else download(hub_id, commit, SMALL_FILES)
