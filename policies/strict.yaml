# For a model whose errors are costly. Plan for several hundred images of each class and group.
name: strict
max_skipped: 0.01  # so that the images left out can move the accuracy by one point at most
rules:
  - id: not-constant
    check: not_constant
    reason: >-
      A model that gives one answer to every image cannot tell the classes apart. It can still look
      accurate when one class is much more common than the others.
  - id: accuracy
    check: accuracy
    min: 0.90
    reason: At most one answer in ten may be wrong, where errors are costly.
  - id: every-class
    check: recall
    min: 0.80
    reason: No class, however rare, may be missed at more than twice the overall limit on errors.
  - id: every-answer
    check: precision
    min: 0.80
    reason: >-
      Whichever class the model gives, it may be wrong at no more than twice the overall limit on
      errors.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Anything that is linked to a changed answer for one image in ten could use up the whole limit
      on errors when conditions change, so a person should look at it.
  - id: declared-groups
    check: gap
    max: 0.10
    if_declared: true
    reason: >-
      Groups may differ by no more than the overall limit on errors. A model's group labels can hide
      a gap of this size, so the labels must be supplied or checked by a person.
