# For a detector whose errors can harm health, safety or rights. Plan for about a thousand images of
# each class. No law gives these numbers: extend it, and set those that suit your purpose.
name: high-risk
max_skipped: 0.01  # the images left out could be the hard ones
rules:
  - id: sensitivity
    check: recall
    min: 0.85
    reason: >-
      Nobody may look again where the model finds nothing, so at most three objects in twenty of any
      class may be missed.
  - id: every-box
    check: precision
    min: 0.85
    reason: >-
      A model can find every object by drawing boxes everywhere, so false boxes have the same limit
      as misses.
  - id: ranking
    check: average_precision
    min: 0.60
    reason: >-
      The boxes must also fit closely, and the result must not depend on one lucky threshold.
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
      A gap of 10 points means that one more object in ten is missed in one group than in another.
      A model's group labels can hide such a gap, so a person must supply or check them.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Anything that is linked to one more error in ten objects or boxes could use up most of the
      limit on errors, so a person should look at it.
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
      minimum of 85% must still be found as often as it is missed.
