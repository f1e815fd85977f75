name: NIST AI RMF 1.0
note: A voluntary framework, in this tool's own words, from a third party's transcription.
provisions:
  - id: MAP 1.5
    asks: Set and record the tolerance for risk.
    evidence: [policy]
    remains: The organisation's tolerance for other risks.
  - id: MEASURE 2.1
    asks: Record test sets, metrics and tools.
    evidence: [method, data_quality]
    direct_with: [method]
    remains: The same records for every other test.
  - id: MEASURE 2.3
    asks: Measure performance in conditions like those of use.
    evidence: [performance, robustness]
    remains: Evidence that these images are like those in use.
  - id: MEASURE 2.5
    asks: Show that the system is valid and reliable, and record the conditions beyond which that is not known.
    evidence: [findings, robustness]
    remains: Tests under other conditions.
  - id: MEASURE 2.9
    asks: Explain the model, and interpret its output in the context of its use.
    evidence: [findings, keywords, pictures]
    remains: The interpretation in the context of use.
  - id: MEASURE 2.11
    asks: Evaluate the risks of bias that the organisation has identified, and record the results.
    evidence: [groups, findings]
    direct_with: [groups, findings]
    remains: The identification of those risks (the MAP function).
  - id: MEASURE 2.13
    asks: Check that the methods of measurement are effective.
    evidence: [controls]
    remains: A check of the methods for this use.
  - id: MANAGE 1.1
    asks: Decide whether the system meets its purpose and whether it should go ahead.
    evidence: [verdict, signatures]
    remains: The decision on the whole system.
  - id: MANAGE 1.3, 1.4
    asks: Plan responses to the main risks, and record the risk that is left.
    evidence: [decisions]
    remains: The plans, and notice to buyers and users.
