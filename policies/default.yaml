# A floor for any classifier. Extend it, and set numbers that suit your purpose.
name: default
max_skipped: 0.02  # a few damaged files are normal; leaving out more could hide the hard images
rules:
  - id: not-constant
    check: not_constant
    reason: >-
      A model that gives one answer to every image cannot tell the classes apart. It can still look
      accurate when one class is much more common than the others.
  - id: accuracy
    check: accuracy
    min: 0.60
    reason: >-
      Guessing between two classes is right half of the time. 60% is only a minimum above
      that, and may be far too low for the model's purpose.
  - id: every-class
    check: recall
    min: 0.50
    reason: >-
      Each class, however rare, must be recognised at least as often as it is missed.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.20
    reason: >-
      Every model is swayed a little by things such as the background. A difference of 20 points
      means a different answer for one image in five, which a person should look at. A few hundred
      images can reveal a difference of that size.
  - id: declared-groups
    check: gap
    max: 0.20
    if_declared: true
    evidence: model-labelled
    reason: >-
      A gap of 20 points means that the model misses one more image in five for one group than for
      another. About a hundred images of each class and group can show such a gap. Model-labelled
      groups are accepted, because this limit is meant to catch only large gaps.
