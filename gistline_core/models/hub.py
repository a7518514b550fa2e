"""Downloads models from the Hugging Face hub. The small files come first, so that a wrong choice costs little."""

import re
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.messages import log

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.spm", "*.txt", "*.codes", "*.tokenizer"]
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference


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
            return _snapshot(hub_id, revision, _SMALL_FILES).name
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

    folder = _cached(hub_id, revision)
    if not folder:
        raise InputError(
            f"{hub_id} has not been downloaded yet, and {trouble}.\n"
            "Check the connection and HF_HUB_OFFLINE, or give --model a folder that holds the model."
        )
    if not offline:
        log.warning(f"Using the downloaded copy of {hub_id}, since {trouble}.")
    return folder.name


def hub_folder(hub_id: str, commit: str, weights: bool, local_files_only: bool) -> Path:
    """The local folder of a hub model at this commit, downloaded if need be.

    Without `weights`, only the small files, such as the config and the tokenizer, are sure to be there.
    """
    folder = _cached(hub_id, commit)
    if folder and (not weights or has_weights(folder)):
        return folder
    if local_files_only:
        raise InputError(f"{hub_id} has not been downloaded whole. Run once without model.local_files_only.")
    if not weights:
        return _snapshot(hub_id, commit, _SMALL_FILES)

    log.info(f"Downloading {hub_id}")
    for pattern in _WEIGHT_PATTERNS:
        folder = _snapshot(hub_id, commit, [*_SMALL_FILES, pattern])
        if has_weights(folder):
            return folder
    raise InputError(f"{hub_id} has no PyTorch weights (model.safetensors or pytorch_model.bin).")


def has_weights(folder: Path) -> bool:
    """Whether the folder holds a model's weights, with all their shards.

    A large model comes in shards, named like model-00001-of-00003.safetensors.
    """
    for pattern in _WEIGHT_PATTERNS:
        if files := list(folder.glob(pattern)):
            shards = re.search(r"-of-(\d+)\.", files[0].name)
            return not shards or len(files) >= int(shards[1])
    return False


def _cached(hub_id: str, revision: str | None) -> Path | None:
    """The folder of this revision in Hugging Face's cache, or None if its `config.json` has not been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(hub_id, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _snapshot(hub_id: str, revision: str | None, patterns: list[str]) -> Path:
    """Downloads the model's top-level files that match the patterns, and returns their folder in the cache."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(hub_id, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
    except Exception as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"Downloading {hub_id} failed: {cause}\n"
            "Check the connection and the free disk space, then run the command again."
        ) from error
