"""Splits an English sentence into its claims. A judge that reads two claims together often checks only one.

A wrong split makes a false claim of a true sentence, so a clause is given a subject only where that is clear.
"""

import re

_AUXILIARY = r"(?:is|are|was|were|has|have|had|will|would|could|did|does)\b"
_PAST = (
    r"(?:[a-z]+[a-df-z]ed|agreed|said|told|sent|gave|made|paid|took|found|put|set|got|kept|left|lost|bought|sold|went"
    r"|wrote|saw|froze|chose)\b"
)
# After a determiner, a word such as "damaged" is an adjective.
_VERB = rf"(?<!\b[Tt]he )(?<!\b[Aa] )(?<!\b[Aa]n )(?<!\b[Tt]heir )(?<!['’]s )\b(?:{_AUXILIARY}|{_PAST})"
# Before a bare noun it may be one too, as in "fever and increased thirst".
_AFTER_A_VERB = (
    r"(?:[.,]|$| [$€£\dA-Z]| \w+ing\b| (?:the|an?|it|them|him|her|his|their|its|they|he|she|that|this|all|both|one|two"
    r"|three|to|for|on|in|at|about|with|from|up|out|off|and)\b)"
)
_SUBJECT = re.compile(rf"(?:[\w'’-]+ ){{1,5}}?(?={_VERB})")
_JOINT = re.compile(
    rf"(?:,? (?:and|but) (?:then |also )?|, )(?={_AUXILIARY}|{_PAST}{_AFTER_A_VERB})"
    rf"|(?P<new_subject>, (?:and|but) (?=(?:the|their|it|they|he|she) (?:[\w'’-]+ ){{0,4}}{_VERB}))"
)
# In a subject, these reach across the whole sentence.
_WIDE_SCOPE = re.compile(
    r"\b(?:no|not|never|neither|nobody|if|unless|when|after|before|because|although|while|once|since|that|which|who)\b",
    re.IGNORECASE,
)
_NEGATED = re.compile(rf"{_AUXILIARY} (?:not|never)\b")


def claims_in(sentence: str) -> list[str]:
    """The sentence's coordinated clauses, each as a sentence with its subject. A simple sentence is its only claim.

    "She paid and left." gives "She paid." and "She left." A clause whose subject is unclear is given together with the
    one before it.
    """
    subject = _SUBJECT.match(sentence)
    if not subject or _WIDE_SCOPE.search(subject[0]):
        return [sentence]

    claims = []
    opening, start = subject[0], subject.end()
    for joint in _JOINT.finditer(sentence, start):
        predicate = sentence[start : joint.start()]
        if _NEGATED.match(predicate):  # "was not packed and shipped" denies neither alone
            break
        claims.append(f"{opening}{predicate}.")
        if joint["new_subject"] and (subject := _SUBJECT.match(sentence, joint.end())):
            opening, start = subject[0][0].upper() + subject[0][1:], subject.end()
        elif _shares_subject(predicate, sentence[joint.end() :]):
            start = joint.end()
    return [*claims, opening + sentence[start:]]


def _shares_subject(predicate: str, following: str) -> bool:
    """Whether the verb that opens `following` surely has the predicate's subject, and stands alone with it.

    It may not in "said it is late and will come", nor in "was sent a link and told to wait".
    """
    if len(re.findall(rf"(?:{_AUXILIARY} )*{_VERB}", predicate)) > 1:
        return False
    return not re.match(_AUXILIARY, predicate) or bool(re.match(_AUXILIARY, following))
