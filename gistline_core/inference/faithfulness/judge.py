"""A model's opinion on whether a source implies each sentence of a summary."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..device import Device
from ..engines import open_engine
from ..errors import InputError
from ..families import family_of
from ..families.family import Family
from ..sentences import split_sentences, split_to_fit
from ..vocabulary import Vocabulary
from .finding import Finding, check_summary
from .rules import unsupported_spans

# The form in which flan-T5 was taught entailment.
QUESTION = """{source}

Based on the paragraph above can we conclude that "{sentence}"?

OPTIONS:
- Yes
- It's impossible to say
- No"""
_ANSWERS = ["Yes", "yes", "No", "no", "It", "it"]
DOUBT_PER_SPAN = 0.3
"""What an unsupported number or name leaves of a sentence's score. The judge overlooks many."""
_SPEAKER = re.compile(r"^[\w ]{1,20}: ")
_WINDOW_TOKENS, _SENTENCE_CHARACTERS = 1024, 600


class Judge(ABC):
    vocabulary: Vocabulary
    limit: int
    """In tokens, of a source's part together with a sentence."""

    @abstractmethod
    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        """For each source and sentence, a probability."""

    def findings(self, sources: Sequence[str], summaries: Sequence[str]) -> list[Finding]:
        """A finding for each summary, with a score for each of its sentences."""
        scores = self.sentence_scores(sources, summaries)
        return [check_summary(*row) for row in zip(summaries, sources, scores, strict=True)]

    def sentence_scores(self, sources: Sequence[str], summaries: Sequence[str]) -> list[list[float]]:
        """From 0 to 100. A long source is read in parts, the likeliest first, until one supports the sentence."""
        scores = [[0.0] * len(split_sentences(summary)) for summary in summaries]
        unread: dict[tuple[int, int, str], list[str]] = {}
        for row, (source, summary) in enumerate(zip(sources, summaries, strict=True)):
            copied = {_words(_SPEAKER.sub("", one)) for one in split_sentences(source) if not one.endswith("?")}
            for at, sentence in enumerate(split_sentences(summary)):
                if len(words := _words(sentence)) > 4 and words in copied:
                    scores[row][at] = 100.0
                else:
                    unread[row, at, sentence] = self._parts(source, sentence)
        while unread:
            pairs = [(parts.pop(), sentence[:_SENTENCE_CHARACTERS]) for (*_, sentence), parts in unread.items()]
            for (row, at, sentence), chance in zip(list(unread), self.implies(pairs), strict=True):
                doubt = DOUBT_PER_SPAN ** len(unsupported_spans(sentence, sources[row]))
                scores[row][at] = max(scores[row][at], 100 * chance * doubt)
                if chance > 0.8 or not unread[row, at, sentence]:
                    del unread[row, at, sentence]
        return scores

    def _parts(self, source: str, sentence: str) -> list[str]:
        """The one that shares most words with the sentence comes last."""
        asked = self.vocabulary.encode([QUESTION.format(source="", sentence=sentence[:_SENTENCE_CHARACTERS])])[0]
        room = max(self.limit - len(asked) - 8, self.limit // 4)
        if len(self.vocabulary.encode([self.vocabulary.beginning(source, room)])[0]) <= room:
            return [source]
        words = set(_words(sentence))
        return sorted(
            split_to_fit(source, self.vocabulary, room), key=lambda part: len(words.intersection(_words(part)))
        )


class YesNoJudge(Judge):
    """A model that follows instructions, such as flan-T5."""

    def __init__(self, family: Family, device: Device) -> None:
        self.vocabulary, self.limit = family.vocabulary(), int(min(_WINDOW_TOKENS, family.positions("encoder")))
        self.engine = open_engine(family, "int8" if family.converts and device.kind == "cpu" else "none", device)
        self.answers = [
            next(token for token in ids if self.vocabulary.decode([token]))
            for ids in self.vocabulary.encode(_ANSWERS, target=True)
        ]

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        questions = self.vocabulary.encode(
            [QUESTION.format(source=source, sentence=sentence) for source, sentence in pairs]
        )
        framed = [self.vocabulary.frame(ids, self.limit) for ids in questions]
        for logits in self.engine.first_logits(framed, self.answers):
            odds = np.exp(np.subtract(logits, max(logits)))
            yield float(odds[:2].sum() / odds.sum())


class EntailmentJudge(Judge):
    """A classifier of premises and hypotheses."""

    def __init__(self, family: Family, device: Device) -> None:
        from transformers import AutoModelForSequenceClassification

        self.vocabulary, self.limit = family.vocabulary(), int(min(_WINDOW_TOKENS, family.positions("encoder"))) - 2
        self.label = entailment_label(family)
        self.model = (
            AutoModelForSequenceClassification.from_pretrained(family.folder, dtype="float32").to(device.kind).eval()
        )

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        import torch

        for pair in pairs:
            texts = map(self.vocabulary.as_plain_text, pair)
            inputs = self.vocabulary.tokenizer(
                *texts, truncation=True, max_length=self.limit, split_special_tokens=True, return_tensors="pt"
            )
            with torch.inference_mode():
                chances = self.model(**inputs.to(self.model.device)).logits[0].softmax(-1)
            yield chances[self.label].item()


def judge_class(family: Family) -> type[YesNoJudge | EntailmentJudge] | None:
    """The kind of judge that this model can be, or None if it can be none."""
    if family.labels and entailment_label(family) is not None:
        return EntailmentJudge
    if family.is_encoder_decoder and not family.labels:
        return YesNoJudge
    return None


def entailment_label(family: Family) -> int | None:
    return next(
        (at for at, label in family.labels.items() if re.match("entail|support|consistent|faithful", label.lower())),
        None,
    )


def load_judge(folder: Path, device: Device) -> Judge:
    """The judge whose model is in this folder."""
    family = family_of(folder)
    kind = judge_class(family)
    if kind is None:
        raise InputError(f"The model in {folder} cannot judge.")
    return kind(family, device)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))
