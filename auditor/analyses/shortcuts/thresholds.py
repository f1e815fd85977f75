"""The numbers that decide what the search finds and names. benchmarks/calibration.md tests them."""

PATTERN_COUNTS = (4, 8, 16)
"""Patterns are sought among so many principal components. Few keep a broad cause whole, and many
reach a faint one."""

APART = (4.0, 3.0)
"""Two clusters that lie this many standard deviations apart are presence and absence: first for a
rare one, then for a common one. Closer than that, the long tail of any graded score would count."""

RARE = 0.05
"""A concept on fewer images than this may form no cluster, so its clearest images are tried too."""

SAME = 0.7
"""Candidates that correlate this much within classes share half their variance. They pick the same
images, and are one finding."""

NEGLIGIBLE = 0.05
"""An effect under this is no finding, because any model moves a little for any change."""

LARGE = 0.4
"""An effect of this size is a finding, even where the images are too few to be sure of it."""

NOTABLE = 0.1
"""An excess or a training skew under this is no sign of a shortcut."""

FAR_BEYOND = 0.2
"""An excess of this size can be a shortcut without a skew in the training data to show for it."""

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
"""A plainer kind of candidate goes before a vaguer one if it has this share of its strength."""

PARTIAL = 0.8
"""What fills only part of an image gains this share of a clear gap, where a word is in context."""

KINDRED = 0.4
"""The cosine from which two words are about the same kind of thing."""

PREVALENCE = 1 / 3
"""Power is stated for a thing on this share of the images."""

RELIABILITY = {"metadata": 1.0, "patterns": 0.75, "others": 0.85}
"""And whose score correlates this much with its presence. A pattern is fitted, so it is rougher."""
