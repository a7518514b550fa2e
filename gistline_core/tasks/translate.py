import re
from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.errors import InputError
from gistline_core.inference.families.family import Family
from gistline_core.inference.languages import language_of
from gistline_core.inference.manifest import Decoding
from gistline_core.tasks.seq2seq import Seq2Seq


class Translate(Seq2Seq):
    name = "translate"
    columns = ColumnSpec(("source", "target"), (("source", "target"), ("src", "tgt")), sample="translate")
    decoding = Decoding(max_new_tokens=256, stop_loops=False, by_sentence=True)
    validation_metrics = ("bleu", "chrf")
    multilingual_model = "google/mt5-small or the Helsinki-NLP/opus-mt-* model for these languages"

    def prepare(self, parameters: Parameters) -> Parameters:
        data = parameters.data
        if not (data.path or data.train or data.test or data.source or data.target):  # the built-in sample
            data = data.model_copy(update={"source": "en", "target": "de"})
        return super().prepare(parameters.model_copy(update={"data": data}))

    def languages(self, columns: Sequence[str]) -> Sequence[str]:
        return [*columns, "", ""][:2]

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        if family.prompting == "none":
            return ""
        source, target = map(_english_name, self.languages(columns))
        if not (source and target):
            raise InputError(
                "The model must be told the languages, and data.source and data.target do not name them.\n"
                "Name them: --set 'model.languages=[en, de]'. Or say it in your own words, with model.prefix."
            )
        if family.prompting == "prefix":
            return f"translate {source} to {target}: "
        return f"Translate this text from {source} to {target}.\n\n"


def _english_name(column: str) -> str | None:
    found = language_of(column)
    return re.sub(r"^Modern | \(.*", "", found.name) if hasattr(found, "alpha_2") else None
