"""Splits an English sentence into its claims. A judge that reads two claims together often checks only one."""

import re

_VERB = (
    r"(?:[a-z]+[a-df-z]ed|agreed|is|are|was|were|has|have|had|will|would|can|could|did|does|denies|reports|states"
    r"|said|told|sent|gave|made|paid|took|found|put|set|got|kept|left|lost|bought|sold|went|wrote|saw|froze|chose)\b"
)
_SUBJECT = re.compile(rf"(?:[\w'’-]+ ){{1,5}}?(?={_VERB})")
_BEFORE_A_PREDICATE = rf"(?:,? (?:and|but) (?:then |also )?|, )(?={_VERB})"
_BEFORE_A_CLAUSE = rf", (?:and|but) (?=(?:the|their|it|they|he|she) (?:[\w'’-]+ ){{0,4}}{_VERB})"
_JOINT = re.compile(f"{_BEFORE_A_PREDICATE}|{_BEFORE_A_CLAUSE}")
# After one of these the next verb may have another subject, as in "She said that it is late and will come soon".
_INNER_CLAUSE = re.compile(r"\w \w.*\b(?:that|which|who|if|is|are|was|were|will|would|has|had)\b")


def claims_in(sentence: str) -> list[str]:
    """The sentence's coordinated clauses, each as a sentence with its subject. A simple sentence is its only claim.

    "She paid and left." gives "She paid." and "She left."
    """
    subject = _SUBJECT.match(sentence)
    if not subject:
        return [sentence]

    claims = []
    opening, start = subject[0], subject.end()
    for joint in _JOINT.finditer(sentence, start):
        predicate = sentence[start : joint.start()]
        shares_subject = re.match(_VERB, sentence[joint.end() :])
        if shares_subject and _INNER_CLAUSE.search(predicate):
            continue
        claims.append(opening + predicate)
        start = joint.end()
        if not shares_subject and (subject := _SUBJECT.match(sentence, start)):
            opening, start = subject[0][0].upper() + subject[0][1:], subject.end()
    return [*(f"{claim}." for claim in claims), opening + sentence[start:]]
