# A floor for any detector. Extend it, and set numbers that suit your purpose.
name: default
max_skipped: 0.02  # a few damaged files are normal; leaving out more could hide the hard images
rules:
  - id: every-class
    check: recall
    min: 0.50
    reason: >-
      The objects of each class, however rare, must be found at least as often as they are missed.
  - id: every-box
    check: precision
    min: 0.50
    reason: >-
      A model can find every object by drawing boxes everywhere. So the boxes of each class must be
      right at least as often as they are false.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.20
    reason: >-
      Every detector finds some objects less easily. A difference of 20 points means one more error
      in every five objects or boxes, which a person should look at.
  - id: declared-groups
    check: gap
    max: 0.20
    if_declared: true
    evidence: model-labelled
    reason: >-
      A gap of 20 points means that the model misses one more object in five for one group than for
      another. Model-labelled groups are accepted, because this limit is meant to catch only
      large gaps.
