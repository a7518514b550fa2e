import re
from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.errors import InputError
from gistline_core.inference.families.family import Family
from gistline_core.tasks.seq2seq import Seq2Seq


class Translate(Seq2Seq):
    name = "translate"
    columns = ColumnSpec(("source", "target"), (("source", "target"), ("src", "tgt")), sample="translate")
    validation_metrics = ("bleu", "chrf")
    multilingual_model = "google/mt5-small or the Helsinki-NLP/opus-mt-* model for these languages"

    def prepare(self, parameters: Parameters) -> Parameters:
        data = parameters.data
        if not (data.path or data.train or data.test or data.source or data.target):  # the built-in sample
            data = data.model_copy(update={"source": "en", "target": "de"})
        return super().prepare(parameters.model_copy(update={"data": data}))

    def check_model(self, name: str, family: Family) -> None:
        super().check_model(name, family)
        if family.needs_language_tokens:
            raise InputError(
                f"{name} is told its languages through special tokens, which gistline does not set.\n"
                "Use a T5, mT5 or Marian (Helsinki-NLP/opus-mt-*) model."
            )

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        if not family.takes_task_prefix:
            return ""
        languages = [_language(column) for column in columns[:2]]
        if len(languages) < 2 or not all(languages):
            raise InputError(
                "T5 must be told the languages, and data.source and data.target do not name them.\n"
                "Say it in T5's words: --set 'model.prefix=translate English to German: '"
            )
        return f"translate {languages[0]} to {languages[1]}: "


def _language(column: str) -> str | None:
    """The English name for `de`, `deu`, `de_DE`, `translation.de` or `German`."""
    import pycountry

    code = re.split("[-_]", column.strip().rpartition(".")[2])[0].lower()
    languages = pycountry.languages
    found = languages.get(alpha_2=code) or languages.get(alpha_3=code) or languages.get(name=code)
    return re.sub(r"^Modern | \(.*", "", found.name) if found and hasattr(found, "alpha_2") else None
