# A floor for any classifier. Extend it, and set numbers that suit your purpose.
name: default
max_skipped: 0.02  # a few damaged files are normal; leaving out more could hide the hard images
rules:
  - id: not-constant
    check: not_constant
    reason: >-
      A model that gives one answer to every image tells nothing apart, however accurate it looks
      on unbalanced data.
  - id: accuracy
    check: accuracy
    min: 0.60
    reason: >-
      Guessing between two classes is right half of the time. 60% is a floor above that, and not a
      level that suits any particular purpose.
  - id: every-class
    check: recall
    min: 0.50
    reason: >-
      Each class, however rare, must be recognised at least as often as it is missed.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.20
    reason: >-
      Every model depends a little on its surroundings. 20 points is a changed answer for one image
      in five, which a person should look at, and a few hundred images can reveal it.
  - id: declared-groups
    check: gap
    max: 0.20
    if_declared: true
    evidence: model-labelled
    reason: >-
      Where the audit declares groups, one of them should not be missed in one more image in five
      than another. About a hundred images of each class and group can show this. Model-labelled
      groups are accepted, because this limit is meant to catch only large gaps.
