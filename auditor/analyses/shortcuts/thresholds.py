"""The numbers that decide what the search finds and names. benchmarks/calibration.md tests them."""

PATTERN_COUNTS = (4, 8, 16)
"""Patterns are sought among so many principal components. Few keep a broad cause whole, and many
reach a faint one."""

APART = (4.0, 3.0)
"""Two clusters that lie this many standard deviations apart are presence and absence: first for a
rare one, then for a common one. Closer than that, the long tail of any graded score would count."""

RARE = 0.05
"""A concept on fewer images than this may form no cluster, so its clearest images are tried too."""

UNCOMMON = 0.2
"""A thing on fewer images than this is the exception, and the other side is what is usual."""

SAME_GROUP = 0.7
"""A finding is a declared group if this much more of that group's images have it."""

SAME = 0.7
"""Candidates that correlate this much within classes share half their variance. They pick the same
images, and are one finding."""

NEGLIGIBLE = 0.05
"""An effect under this is no finding, because any model moves a little for any change."""

LARGE = 0.4
"""An uncommon thing with an effect of this size stays a question of its own."""

NOTABLE = 0.1
"""An excess or a training skew under this is no sign of a shortcut."""

SURE_EXCESS = {"thing": 0.05, "degree": 0.1, "chance": 0.2}
"""What the whole interval of an excess must be above, to show a shortcut by itself. Sound models
follow a matter of degree a little, and chance picks among very many vague words and rare things."""

EXPLAINED = 0.5
"""A finding is an echo of another if at most this share of its effect is left within its sides."""

FEWEST_UNITS = 5
"""A comparison needs this many independent images on each side."""

HANDFUL = 20
"""Fewer independent images than this confirm nothing, and a class with fewer cannot be judged."""

MANY_REPEATS = 0.2
"""Where more than this share of the images repeat a unit, a second test gains more power than
its half of the bound on false alarms costs."""

MOST_FINDINGS = 50
"""Each finding costs another test of every candidate. Past this, the search is incomplete."""

SEPARATES = 0.9
"""The area under the ROC curve from which a score tells two sets of images apart."""

LOPSIDED = 0.5
"""A column mostly goes with a class if this much more of its images have it than of another's."""

TIED_COLUMN = 2 * SEPARATES - 1
"""The same area for a thing that is present or absent: the difference in how many have it."""

SAME_TIE = 0.9
"""The correlation from which two audits' steps between classes are the same tie."""

FEWEST_EXCEPTIONS = 0.1
"""A smaller share of a class may be nothing but the scorer's mistakes."""

SEEN = 2.0
"""A word plainly fits images when it scores this many standard deviations above the average."""

CLEAR_GAP = 1.5
"""On that scale, what a name must score on its images, and gain over the others. Halves of an
absent word differ by about 1."""

FAINT_GAP = 0.75
"""Where nothing is that clear, what tells two sides apart names them from this gain. It does not
show that the images plainly have the thing, so a forbidden concept cannot pass on it."""

FAINTLY_SEPARATES = 0.8
"""The area under the ROC curve that a faint word needs. The rest of a picture sways its score."""

RIVAL = 0.8
"""A word that fits this nearly as well as the best one is its rival, and the scorer's noise could
have swapped them."""

HEAD_START = 0.8
"""What images have or lack goes before a matter of degree if it has this share of its strength."""

PARTIAL = 0.8
"""What fills only part of an image gains this share of a clear gap, where a word is in context."""

KINDRED = 0.4
"""The cosine from which two words are about the same kind of thing."""

PREVALENCE = 1 / 3
"""Power is stated for a thing on this share of the images."""

RELIABILITY = {"metadata": 1.0, "patterns": 0.75, "others": 0.85}
"""And whose score correlates this much with its presence. A pattern is fitted, so it is rougher."""
