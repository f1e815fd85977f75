import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.analyses.shared.protected_words import is_withheld, redact
from auditor.analyses.shared.words import content_words, mentions, restates
from auditor.instruments.pixels import PROPERTIES
from auditor.instruments.vocabulary import built_in_terms, parse_terms


def test_content_words_are_whole_words_and_keep_pronouns():
    caption = "The image depicts a Woman; she holds her 2 close-up cameras."
    assert content_words(caption) == {"woman", "she", "holds", "her", "close-up", "cameras"}


@pytest.mark.parametrize(
    ("word", "name", "expected"),
    [
        ("climber", "climbing", True),
        ("dive", "diving", True),
        ("fisherman", "fishing", True),
        ("vaulter", "pole vaulting", True),
        ("tall grass", "grass", True),
        ("tench", "tench, Tinca tinca", True),
        ("pole", "pole vaulting", False),
        ("water", "water bird", False),
        ("water", "waterbird", False),
        ("woman", "man", False),
        ("ruler", "lesion with ruler", False),
        ("bounding box", "boxing", False),
        ("flower", "flow", False),
        ("cat", "42", False),
    ],
)
def test_restating_a_class(word, name, expected):
    assert restates(word=word, name=name) is expected


def test_mentions_match_forms_but_not_parts_of_words():
    assert mentions(text="Two women in white coats.", phrase="white coat")
    assert mentions(text="Two women in white coats.", phrase="woman")
    assert not mentions(text="Two women in white coats.", phrase="man")


def test_traits_are_withheld_but_colours_of_things_are_not():
    caption = "A happy Asian woman and a black man with dark skin wear white coats."
    assert redact(caption) == (
        "A [withheld] [withheld] woman and a [withheld] man with [withheld] wear white coats."
    )


@pytest.mark.parametrize(
    "phrase",
    [
        "a Black doctor",
        "a black young woman",
        "brown-skinned",
        "her skin is dark",
        "African-American",
    ],
)
def test_other_ways_to_name_a_trait_are_withheld(phrase):
    assert not {"black", "brown", "dark", "african", "american"} & content_words(
        redact(phrase).replace("-", " ")
    )


def test_a_region_is_withheld_with_the_origin_that_it_narrows():
    assert redact("A man of East Asian descent and a South Asian American woman.") == (
        "A man of [withheld] descent and a [withheld] woman."
    )
    assert redact("A steep descent, south of the hill.") == "A steep descent, south of the hill."


def test_no_built_in_concept_names_a_protected_trait():
    words = [term.word for term in built_in_terms()] + [p.name for p in PROPERTIES]
    assert len(words) > 1400
    assert [word for word in words if is_withheld(word)] == []


@given(st.text())
def test_any_text_parses_to_distinct_tidy_terms(text):
    words = [term.word for term in parse_terms(text)]
    assert len(words) == len(set(words))
    assert all(word and word == word.strip() and "," not in word for word in words)
