"""Words that would infer a protected trait or an emotion. Reports never show them."""

import re

from auditor.record.naming import WITHHELD

_TRAITS = """
    african afro-american albino arab arabic asian biracial caucasian chinese dark-skinned
    ethnic ethnicity ethnicities european fair-skinned filipino gypsy hispanic indian indigenous
    japanese korean latina latino latinx light-skinned mexican middle-eastern multiracial oriental
    pakistani racial roma thai vietnamese complexion
    atheist buddhist burka burqa catholic christian crucifix headscarf hijab hindu imam islam
    islamic jew jewish kippah monk mormon muslim niqab nun priest rabbi religion religious sikh
    turban yarmulke
    communist democrat fascist political republican socialist unionist
    bisexual gay heterosexual homosexual lesbian lgbt lgbtq queer transgender
    afraid anger angry annoyed anxious bored cheerful confident depressed disgust disgusted
    distressed emotion emotional excited fearful frightened frustrated happily happiness happy joy
    joyful nervous proud sad sadness scared stressed surprised unhappy upset worried
"""
# Colours are withheld only where they describe a person.
_PHRASES = (
    r"(?:black|white|brown)(?= (?:m[ae]n|wom[ae]n|male|female|person|people|girl|boy|child|lady))",
    r"(?:dark|light|fair|pale|olive|brown|black|white|medium)(?:er)? skin(?:ned| tone)?",
    r"middle eastern",
    r"native american",
)
_PATTERN = re.compile(
    rf"\b(?:{'|'.join([*_PHRASES, *sorted(_TRAITS.split(), key=len, reverse=True)])})s?\b",
    re.IGNORECASE,
)


def is_withheld(word: str) -> bool:
    return _PATTERN.search(word) is not None


def redact(caption: str) -> str:
    return _PATTERN.sub(WITHHELD, caption)
