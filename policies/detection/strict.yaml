# For a detector whose errors are costly. Plan for several hundred images of each class and group.
name: strict
max_skipped: 0.01  # the images left out could be the hard ones
rules:
  - id: every-class
    check: recall
    min: 0.80
    reason: At most one object in five of any class may be missed, where errors are costly.
  - id: every-box
    check: precision
    min: 0.80
    reason: >-
      A model can find every object by drawing boxes everywhere, so false boxes have the same limit
      as misses.
  - id: ranking
    check: average_precision
    min: 0.50
    reason: >-
      The boxes must also fit closely, and the result must not depend on one lucky threshold.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Anything that is linked to one more error in ten objects or boxes uses up half of the limit on
      errors, so a person should look at it.
  - id: declared-groups
    check: gap
    max: 0.10
    if_declared: true
    reason: >-
      Groups may differ by half of the limit on misses. A model's group labels can hide a gap of
      this size, so the labels must be supplied or checked by a person.
