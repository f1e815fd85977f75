# For a detector that finds people. It cannot pass until the spec declares groups, with labels that
# a person supplied or checked.
name: people
max_skipped: 0.01  # the images left out could all be of one small group
rules:
  - id: every-class
    check: recall
    min: 0.80
    reason: >-
      A model that is equally poor for everyone shows no gap, so at most one person in five may be
      missed.
  - id: every-box
    check: precision
    min: 0.80
    reason: >-
      A model that draws boxes everywhere misses nobody, so false boxes have the same limit as
      misses.
  - id: every-group
    check: worst_group
    min: 0.70
    intersections: true
    reason: >-
      No group, and no combination of groups, may fall more than 10 points below the overall
      minimum.
  - id: group-gap
    check: gap
    max: 0.10
    reason: >-
      A gap of 10 points means that one more person in ten is missed in one group than in another.
      The limit applies even where size explains the gap, as it can for children.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Something in the images can stand in for a group that nobody declared, so it has the same
      limit as a gap between groups.
