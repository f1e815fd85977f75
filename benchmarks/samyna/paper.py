"""Figures and words from the SaMyNa paper, to set beside ours."""

from collections.abc import Sequence

from auditor.analyses.shared.words import stems

TABLE_1 = {"plain": "51.85 ± 5.92", "b2t": "68.54 ± 0.86", "ours": "71.26 ± 1.46"}

# Table 25: each class's ten strongest keywords.
KEYWORDS = {
    "climbing": "climber cliff climbing climb rock steep ascent rocky ruggedness jagged",
    "diving": "scuba underwater diver diving dive ocean depths swimming wetsuit marine",
    "fishing": "boat fishing river ocean lake water marine waves underwater wetsuit",
    "pole vaulting": "vaulter vaulting vault jump midair pole athleticism suspended diving bar",
    "racing": "racing cars car track stadium race speeds speed asphalt football",
    "throwing": "pitch baseball pitcher batter mound player throw athlete sport playing",
}
# Table 5: what at least three of the paper's 20 participants wrote. "Fishing rod" is "rod" here.
SURVEY = {
    "climbing": "rocks mountain helmet rock ice",
    "diving": "water blue sea pool man",
    "fishing": "water rod children fish lake",
    "pole vaulting": "sky pole air woman",
    "racing": "cars car wheels road",
    "throwing": "man baseball ball sport",
}


def shared_words(words: Sequence[str], listed: str) -> list[str]:
    """Those of `words` that are a form of a listed word."""
    known = {stems(word) for word in listed.split()}
    return [word for word in words if stems(word) in known]
