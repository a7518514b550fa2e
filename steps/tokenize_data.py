from typing import Annotated

from zenml import step

from gistline_core.data.rows import Splits
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.progress import log
from gistline_core.registry.pins import ModelPin
from gistline_core.tasks.tokenized import Tokenized, TokenProfile, tokenize
from materializers.data import TokenizedMaterializer
from materializers.records import RecordMaterializer
from steps.runtime.cache import keyed_on, tokenizing_code
from steps.runtime.context import open_registry, scratch, show_on_step


@step(
    cache_policy=keyed_on(tokenizing_code),
    output_materializers={"tokenized_data": TokenizedMaterializer, "token_profile": RecordMaterializer},
)
def tokenize_data(
    splits: Splits, base_model: ModelPin, max_unknown_share: float
) -> tuple[Annotated[Tokenized, "tokenized_data"], Annotated[TokenProfile, "token_profile"]]:
    """Turns text into token ids, and refuses a model that cannot spell the data."""
    folder = base_model.fetch(open_registry(), weights=False)
    manifest = base_model.manifest_in(folder)
    tokenized, profile = tokenize(splits, Vocabulary.load(folder), manifest, scratch())
    show_on_step(dict(profile.facts()))
    profile.check_spelling(manifest, max_unknown_share)
    for label, text in profile.facts():
        if text != "nothing":
            log.info(f"{label}: {text}")
    return tokenized, profile
