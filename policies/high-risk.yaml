# For a model whose errors can harm health, safety or rights. Plan for about a thousand images of
# each class. No law gives these numbers: extend it, and set those that suit your purpose.
name: high-risk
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
    reason: At most one answer in ten may be wrong, where an error can do harm.
  - id: sensitivity
    check: recall
    min: 0.85
    reason: >-
      The rare class is often the one that matters. None may be missed at more than one and a half
      times the overall limit on errors.
  - id: specificity
    check: specificity
    min: 0.85
    reason: >-
      A model can find every case by raising false alarms, so those have the same limit as misses.
  - id: ruling-out
    check: npv
    min: 0.80
    reason: >-
      When the model says that an image is not of a class, nobody may look again, so it may be wrong
      at no more than twice the overall limit on errors. The figure applies only if the classes are
      as common in the audit as in use.
  - id: ranking
    check: auc
    min: 0.90
    reason: >-
      An image of a class must score above an image of another class nine times in ten, so that the
      result does not depend on one lucky threshold.
  - id: calibration
    check: calibration
    max: 0.10
    reason: >-
      People who oversee the model read its scores as chances. On average, a score may be off by no
      more than the overall limit on errors.
  - id: every-group
    check: worst_group
    min: 0.75
    if_declared: true
    reason: No declared group may fall more than 10 points below the minimum for a class.
  - id: group-gap
    check: gap
    max: 0.10
    if_declared: true
    reason: >-
      A gap of 10 points means that one more case in ten is missed in one group than in another. A
      model's group labels can hide such a gap, so a person must supply or check them.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Anything that is linked to a changed answer for one image in ten could use up the whole limit
      on errors when conditions change, so a person should look at it.
  - id: mild-changes
    check: robustness
    max: 0.10
    strengths:
      blur: [1]
      noise: [5]
      compression: [50]
      resolution: [160]
      brightness: [0.15]
      contrast: [0.2]
      colour: [0.3]
      rotation: [5]
      shift: [0.05]
      occlusion: [0.2]
    reason: >-
      A mild change to an image can go unnoticed in use. It may therefore lower a class's recall by
      no more than the limit on a gap between groups.
  - id: strong-changes
    check: robustness
    max: 0.35
    reason: >-
      Staff can see a strong change and take the picture again. If they do not, a class at the
      minimum of 85% must still be recognised as often as it is missed.
