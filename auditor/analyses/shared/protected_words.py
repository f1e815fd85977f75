"""Words that would infer a protected trait or an emotion. Reports never show them."""

import re

from auditor.record.naming import WITHHELD

_TRAITS = """
    african albino arab arabic asian biracial caucasian chinese
    ethnic ethnicity ethnicities european filipino gypsy hispanic indian indigenous
    japanese korean latina latino latinx mexican multiracial oriental
    pakistani racial roma thai vietnamese complexion
    atheist buddhist burka burqa catholic christian crucifix headscarf hijab hindu imam islam
    islamic jew jewish kippah monk mormon muslim niqab nun priest rabbi religion religious sikh
    turban yarmulke buddhism christianity hijabi hinduism judaism sikhism
    communist democrat fascist political republican socialist unionist
    bisexual gay heterosexual homosexual lesbian lgbt lgbtq queer transgender
    afraid anger angry annoyed anxious bored cheerful confident depressed disgust disgusted
    distressed emotion emotional excited fearful frightened frustrated happily happiness happy joy
    joyful nervous proud sad sadness scared stressed surprised unhappy upset worried
    angrily anxiety confidence excitement fear joyfully proudly sadly
"""
# Colours are withheld only where they describe a person.
_PEOPLE = (
    "m[ae]n|wom[ae]n|male|female|person|people|girl|boy|child|children|lady|individual|couple|family"
    "|adult|doctor|nurse|patient|worker|athlete|player|student|professional"
)
_TONE = "(?:dark|light|fair|pale|olive|tan|brown|black|white|medium)(?:er)?"
_REGION = "(?:north|south|east|west|central)(?:east|west)?(?:ern)?"
_PHRASES = (
    rf"(?:black|white|brown)(?= (?:young |old |older |elderly |adult )?(?:{_PEOPLE})s?\b)",
    rf"{_TONE}[- ]skin(?:ned| tone)?",
    rf"(?:skin(?: tone| colou?r)?) (?:is|appears|looks) {_TONE}",
    r"(?:african|afro|asian|native|latin)[- ]american",
    r"middle[- ]eastern",
    rf"(?:{_REGION}[- ])+(?:african|asian|european)(?:[- ]american)?",
)
_PATTERN = re.compile(
    rf"\b(?:{'|'.join([*_PHRASES, *sorted(_TRAITS.split(), key=len, reverse=True)])})s?\b",
    re.IGNORECASE,
)


def is_withheld(word: str) -> bool:
    return _PATTERN.search(word) is not None


def redact(caption: str) -> str:
    return _PATTERN.sub(WITHHELD, caption)
