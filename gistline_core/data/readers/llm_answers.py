"""An LLM's answer as a target: what is taken off it, and which answers are refusals."""

import re

from gistline_core.data.readers.chats import without_reasoning
from gistline_core.inference.chat.answer import Answer
from gistline_core.inference.endings import BadEnding

EMPTY = "empty"
"""The reason for an answer that has no text, and does not say why. That may be a passing fault of the server."""
REFUSAL_WORDS = 80
"""A longer answer is no refusal, however it starts."""

_FLAGS = re.IGNORECASE | re.VERBOSE
_PRODUCT = r"(?:summary|summari[sz]ation|synopsis|recap|overview|tl;?dr|(?:key|main)\ points|translation)"
_ASSENT = r"""(?:sure(?:\ thing)?|certainly|of\ course|absolutely|okay|ok|alright|got\ it)(?:[!,.]|\ ?[-–—])\s*
    (?:(?:i\ can|(?:i['’]d\ be\ |i['’]m\ )?(?:happy|glad)\ to)\ (?:help|do\ that)(?:\ with\ that)?[.!]\s+)?"""
_LONE_ASSENT = re.compile(rf"{_ASSENT}(?<=\s)(?-i:(?![a-z]))", _FLAGS)
_INNER_STOP = r"(?:\.(?=\S)|(?-i:(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\bMrs)|(?<=\bProf)|(?<=\bInc)|(?<=\bvs))\.)"
"""A full stop that ends no sentence, as in `3.5` and `Dr. Lee`."""
_OPENING = re.compile(
    rf"""(?:{_ASSENT})?[*_]*
    (?:here\ (?:you\ go|you\ are|it\ is)(?=[*_]*(?::|[.!][*_]*[ \t\r]*\n))
      | (?:here(?:['’]s|\ is|\ are)|below\ (?:is|are)|the\ following\ is)
        \ (?:(?:an?|the|your|my)\ (?:[\w,-]+\ ){{0,4}}?)?(?:{_PRODUCT}|(?:summari[sz]ed|translated)\ (?:version|text))
        # Only these words may follow, since "the summary judgment" is content.
        (?:,?\ (?:of|for|from|in|into|as|that|which|with|you|based|covering|highlighting)\b
           (?:[^:.\n]|:(?=\d)|{_INNER_STOP}){{0,150}}+)?)
    (?::[*_]*\s*|[.!][*_]*\s+)(?:-{{3,}}\s+)?""",
    _FLAGS,
)
_HEADING = re.compile(
    rf"""(?:{_ASSENT})?(?:\#+\ *)?[*_]*(?:(?:brief|concise|short)\ )?(?:summary|tl;?dr)
    (?:\ of\ (?:the|this)(?:\ [\w'’-]+){{1,3}}(?-i:(?![*_]*:[*_]*\ +[a-z])))?[*_]*
    (?::[*_]*(?:\s+|\Z)|[ \t\r]*\n\s*)""",
    _FLAGS,
)
_TAGGED = re.compile(r"<summary>\s*(.*?)\s*</summary>", re.IGNORECASE | re.DOTALL)
_SUMMARY_SHARE = 0.8
"""An answer that is shorter than this share of its source is no translation, which may well start with "Sure!"."""
_OFFER = re.compile(
    r"""\n[ \t\r]*\n(?:let\ me\ know\ if\ you|would\ you\ like\ me\ to|i\ hope\ this\ (?:summary\ )?helps)[^\n]*\Z""",
    _FLAGS,
)
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final<\|message\|>(.*?)(?:<\|(?:return|end)\|>|\Z)", re.DOTALL)
_REFUSAL = re.compile(
    r"""(?:(?:i['’]m|i\ am)\ (?:\w+\ )?(?:sorry|afraid)|sorry|i\ apologi[sz]e|unfortunately|as\ an\ ai[\w\ ]*)?
    [,.!]?\ ?(?:but\ )?(?:as\ an\ ai[\w\ ]*,\ )?
    i(?:\ can['’]?t|\ can\ ?not|\ won['’]t|\ will\ not|(?:['’]m|\ am)\ (?:unable|not\ able)\ to)(?:\ be\ able\ to)?
    # The verb tells a refusal from a summary in the first person, such as "I can't come on Monday".
    \ (?:(?:help|assist)(?:\ you)?(?:\ with\ (?:that|this|your\ request|summari[sz]ing|requests)\b|[.!]?\Z)
        | (?:comply|do\ that|do\ this|continue)[.!]?\Z
        | summari[sz]e | translate
        | (?:comply\ with|fulfill?|complete|process|continue\ with|engage\ with)
          \ (?:that|this|your|the)\ (?:request|content|text|conversation)
        | (?:provide|create|generate|write|produce|give)\ (?:you\ )?(?:with\ )?(?:\w+\ ){0,2}
          (?:summar|translation|content|assistance|response|information|advice|that\b))""",
    _FLAGS,
)
_ASKS_FOR_TEXT = re.compile(
    r"\bplease (?:provide|share|paste) the \w+ (?:that )?you(?:['’]d| would)? (?:like|want) (?:me to )?summari[sz]e",
    re.IGNORECASE,
)


def usable_text(answer: Answer, source: str) -> tuple[str, str | None]:
    """The answer's cleaned text and None, or else an empty text and the reason why the answer is of no use."""
    text = clean_answer(answer.text, source)
    if answer.cut_off:
        return "", BadEnding.CUT_OFF.value
    if answer.refused or is_refusal(text):
        return "", BadEnding.REFUSED.value
    return text, None if text else EMPTY


def clean_answer(answer: str, source: str) -> str:
    """The answer without its reasoning, an opening such as "Here is a summary:", and a closing offer of more help.

    Words with which the source itself starts or ends are content, and stay.
    """
    final = _FINAL_CHANNEL.search(answer)
    answer = without_reasoning(final[1] if final else answer, source).strip()
    source = source.strip().casefold()
    is_summary = len(answer) < _SUMMARY_SHARE * len(source)
    for pattern in (_OPENING, _HEADING, _LONE_ASSENT) if is_summary else (_OPENING, _HEADING):
        opening = pattern.match(answer)
        if opening and not source.startswith(opening[0].strip().casefold()):
            answer = answer[opening.end() :]
    offer = _OFFER.search(answer)
    if offer and offer[0].strip().casefold() not in source:
        answer = answer[: offer.start()].rstrip()
    tagged = _TAGGED.fullmatch(answer)
    return tagged[1] if tagged and not source.startswith("<summary>") else answer


def is_refusal(answer: str) -> bool:
    """Whether a short answer declines the job, or asks for a text that it did not get."""
    words = answer.split()
    text = " ".join(words)
    return len(words) <= REFUSAL_WORDS and bool(_REFUSAL.match(text) or _ASKS_FOR_TEXT.search(text))
