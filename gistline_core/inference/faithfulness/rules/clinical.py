"""Abbreviations of diagnoses, drugs, doses and tests. Each states a fact, so a source must have it in some form."""

import re

# For abbreviations that mean the same, how the words that they stand for begin. Some have a second, everyday meaning.
_MEANINGS = {
    "afib": "atrial fib, a fib, a-fib",
    "cad": "coronary, heart disease, canadian, computer-aided, computer aided",
    "chf": "heart failure, cardiac failure, franc",
    "ckd": "kidney disease, renal disease",
    "copd": "obstructive pulmonary, obstructive lung, emphysema, chronic bronchitis",
    "cva": "stroke, cerebrovascular, costovertebral",
    "dm": "diabet, direct messag, private messag",
    "gerd": "reflux, heartburn",
    "htn": "hypertensi, high blood pressure, blood pressure is high",
    "mi": "heart attack, myocardial, michigan",
    "mva mvc": "accident, crash, collision",
    "std sti": "sexually transmitted",
    "tia": "transient isch, mini stroke, mini-stroke, ministroke",
    "uri": "respiratory, cold, url",
    "uti": "urinary, urine infection, bladder infection",
    "etoh": "alcohol, drink, beer, wine",
    "nkda": "allerg",
    "nsaid": "anti-inflammator, anti inflammator, antiinflammator, ibuprofen, naproxen, aspirin",
    "bid": "twice, two times, 2 times",
    "tid": "three times, 3 times, thrice",
    "qid": "four times, 4 times",
    "prn": "need, required, necessary",
    "bmi": "body mass",
    "bp": "pressure, basis point",
    "cbc": "blood count",
    "ct": "cat scan, tomograph, connecticut",
    "cxr": "chest x",
    "ecg ekg": "electrocardiogra",
    "eeg": "electroencephalogra",
    "hba": "hemoglobin, haemoglobin, a1c, a one c",
    "mri": "magnetic resonance",
    "spo": "oxygen, saturation, o2",  # of SpO2
}
_MEANING_OF = {
    tuple(abbreviations.split()): re.compile(rf"\b(?:{meanings.replace(', ', '|')})")
    for abbreviations, meanings in _MEANINGS.items()
}
CLINICAL_ABBREVIATIONS = frozenset(letters for synonyms in _MEANING_OF for letters in synonyms)


def clinical_abbreviations_in(words: set[str], text: str) -> set[str]:
    """The abbreviations that a lowered text with these words has, or has a synonym or the meaning of."""
    return {
        letters
        for synonyms, meaning in _MEANING_OF.items()
        if not words.isdisjoint(synonyms) or meaning.search(text)
        for letters in synonyms
    }
