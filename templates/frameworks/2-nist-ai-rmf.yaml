name: NIST AI RMF 1.0
note: A voluntary framework, in this tool's own words, from a third party's transcription.
provisions:
  - id: MAP 1.5
    asks: Set and record the tolerance for risk.
    evidence: [policy]
    remains: The organisation's wider tolerances.
  - id: MEASURE 2.1
    asks: Record test sets, metrics and tools.
    evidence: [method, data_quality]
    direct_with: [method]
    remains: The same for every other test.
  - id: MEASURE 2.3
    asks: Measure performance in conditions like those of use.
    evidence: [performance, robustness]
    remains: Grounds that these images are like those in use.
  - id: MEASURE 2.5
    asks: Show validity and reliability, and where they end.
    evidence: [findings, robustness]
    remains: Tests under other conditions.
  - id: MEASURE 2.9
    asks: Explain the model, and read its output in context.
    evidence: [findings, keywords, pictures]
    remains: The reading in context.
  - id: MEASURE 2.11
    asks: Evaluate the risks of bias that were mapped, and record the results.
    evidence: [groups, findings]
    direct_with: [groups, findings]
    remains: The mapping of those risks.
  - id: MEASURE 2.13
    asks: Check that the ways of measuring work.
    evidence: [controls]
    remains: A check of the methods for this use.
  - id: MANAGE 1.1
    asks: Decide whether the system meets its purpose and goes ahead.
    evidence: [verdict, signatures]
    remains: The decision on the whole system.
  - id: MANAGE 1.3, 1.4
    asks: Plan responses to the main risks, and record the risk that is left.
    evidence: [decisions]
    remains: The plans, and notice to buyers and users.
