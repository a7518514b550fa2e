"""The `translate` task."""

import re
from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.errors import InputError
from gistline_core.inference.families.family import Family
from gistline_core.inference.languages import language_of
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.inference.sentences import sure_sentences
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.inference.writer import room_for_source
from gistline_core.tasks.seq2seq import Seq2Seq


class Translate(Seq2Seq):
    """The task of translating between two languages, which the names of the columns usually give."""

    name = "translate"
    columns = ColumnSpec(("source", "target"), (("source", "target"), ("src", "tgt")), sample="translate")
    decoding = Decoding(max_new_tokens=256, stop_loops=False, by_sentence=True)
    validation_metrics = ("bleu", "chrf")
    multilingual_model = "google/mt5-small or the Helsinki-NLP/opus-mt-* model for these languages"

    def prepare(self, parameters: Parameters) -> Parameters:
        """The checked parameters. With no data given, the built-in sample is translated from English to German."""
        data = parameters.data
        if not (data.path or data.train or data.test or data.source or data.target):  # the built-in sample
            data = data.model_copy(update={"source": "en", "target": "de"})
        return super().prepare(parameters.model_copy(update={"data": data}))

    def fitting_pairs(
        self, source: str, target: str, vocabulary: Vocabulary, manifest: Manifest
    ) -> list[tuple[str, str]]:
        """Each sentence that fits, with its translation. Empty unless both texts have equally many sentences."""
        sources, targets = sure_sentences(source), sure_sentences(target)
        if len(sources) != len(targets):
            return []
        room = room_for_source(vocabulary, manifest)
        return [pair for pair in zip(sources, targets, strict=True) if vocabulary.fits(pair[0], room)]

    def languages(self, columns: Sequence[str]) -> Sequence[str]:
        return [*columns, "", ""][:2]  # a missing name is empty

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        if family.prompting == "none":
            return ""

        source, target = map(_english_name, self.languages(columns))
        if not (source and target):
            raise InputError(
                "The model must be told the languages, and data.source and data.target do not name them.\n"
                "Name them: --set 'model.languages=[en, de]'. Or write the whole instruction as model.prefix."
            )

        if family.prompting == "prefix":
            return f"translate {source} to {target}: "
        return f"Translate this text from {source} to {target}.\n\n"


def _english_name(column: str) -> str | None:
    """The English name of the language that a column's name stands for. None unless it has a two-letter code."""
    language = language_of(column)
    if not hasattr(language, "alpha_2"):
        return None
    return re.sub(r"^Modern | \(.*", "", language.name)  # "Modern Greek (1453-)" is "Greek"
