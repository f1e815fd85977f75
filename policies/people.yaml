# For a model whose answers concern people. It cannot pass until the spec declares groups, with
# labels that a person supplied or checked.
name: people
max_skipped: 0.01  # the images left out could all be of one small group
rules:
  - id: not-constant
    check: not_constant
    reason: >-
      A model that gives one answer to everyone shows no gap between groups, but is of no use.
  - id: accuracy
    check: accuracy
    min: 0.80
    reason: >-
      A model that is equally poor for everyone shows no gap, so at most one answer in five may be
      wrong.
  - id: every-group
    check: worst_group
    min: 0.70
    intersections: true
    reason: >-
      No group, and no combination of groups, may fall more than 10 points below the overall minimum
      in any class.
  - id: group-gap
    check: gap
    max: 0.10
    reason: >-
      A gap of 10 points means that one more person in ten is missed in one group than in another.
      Showing a tighter limit takes thousands of images for each group.
  - id: equal-errors
    check: equalized_odds
    max: 0.10
    reason: >-
      Being wrongly given a class can harm a person as much as being missed, so it has the same
      limit.
  - id: shortcuts
    check: shortcuts
    max_effect: 0.10
    reason: >-
      Something in the images can stand in for a group that nobody declared, so it has the same
      limit as a gap between groups.
