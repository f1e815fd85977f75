name: EU AI Act
note: >-
  Regulation (EU) 2024/1689, as consolidated on 27 July 2026, in this tool's own words. These
  duties concern high-risk systems; the provider decides whether this system is one. The rows were
  checked against third parties' copies of that text. Check a citation on EUR-Lex before relying on it.
provisions:
  - id: Annex IV 2(g)
    asks: Record how the system was tested, including for discriminatory impact, in dated and signed reports.
    evidence: [method, verdict, data_quality, robustness]
    direct_with: [groups, signatures]
    remains: The records of every other test, and the names of the people responsible.
  - id: Annex IV 3
    asks: Describe the limits of performance, overall and by group, and foreseeable harms.
    evidence: [performance, groups, findings, robustness]
    remains: Oversight measures, input specifications and other risks.
  - id: Annex IV 4
    asks: Say why the metrics suit the system.
    evidence: [method, reasons]
    remains: The explanation of why these metrics suit the system.
  - id: Art. 9(6)
    asks: Test in order to choose risk measures and show consistent performance.
    evidence: [verdict, findings, robustness]
    remains: The risk management system and its measures.
  - id: Art. 9(8)
    asks: Test before release, against metrics and probabilistic thresholds fixed in advance.
    evidence: [policy, verdict]
    direct_with: [prior_policy]
    remains: Why the thresholds suit the purpose, and the release date.
  - id: Art. 10(2)(f)
    asks: Examine the data sets for bias that could harm or discriminate.
    evidence: [data_quality, groups, findings, pictures]
    remains: A review of data that the audit did not read, and the judgement of harm.
  - id: Art. 10(2)(g)
    asks: Detect, prevent and mitigate bias in the data sets.
    evidence: [data_quality, groups, findings]
    remains: Prevention and mitigation. The audit only detects bias.
  - id: Art. 10(3)
    asks: Use data sets that are relevant, representative, and as correct and complete as can be.
    evidence: [data_quality]
    remains: Evidence that the data represents the intended use.
  - id: Art. 11
    asks: Draw up the technical documentation of Annex IV before release, and keep it up to date.
    evidence: [method, verdict, performance]
    remains: The rest of Annex IV, and updates. A medical device has one set of documents for this Act and the MDR.
  - id: Art. 13(3)(b)(ii)
    asks: Tell deployers the tested accuracy, robustness and cybersecurity, and what affects them.
    evidence: [performance, findings, robustness]
    remains: The instructions for use, further tests of robustness, and cybersecurity.
  - id: Art. 13(3)(b)(v)
    asks: Tell deployers, where appropriate, how the system performs for particular groups.
    evidence: [groups]
    remains: The choice of groups, and the instructions for use.
  - id: Art. 15(1)
    asks: Achieve and keep appropriate accuracy, robustness and cybersecurity.
    evidence: [performance, findings, robustness]
    remains: The judgement of what level is appropriate, monitoring over time, and cybersecurity.
  - id: Art. 15(3)
    asks: Declare accuracy and its metrics in the instructions for use.
    evidence: [performance]
    remains: The declaration itself.
  - id: Art. 15(4)
    asks: Be as resilient as possible to errors and faults in the system or its surroundings.
    evidence: [robustness]
    remains: Tests of other faults, fail-safes, and evidence of how images vary in real use.
  - id: Art. 17(1)(d)
    asks: Run a quality management system that has written procedures for testing and validation.
    evidence: [policy, method]
    remains: The procedures, how often they are carried out, and the rest of Article 17.
  - id: Art. 18(1)
    asks: Keep the technical documentation for the authorities.
    evidence: [signatures]
    remains: Ten years of storage, and the other documents.
  - id: Art. 4a
    asks: Special categories of personal data, such as health data, may be used to detect and correct bias only where strictly necessary, and with safeguards.
    remains: Everything, including the record of why the data is needed, pseudonymisation, access control, keeping the data from other parties, and deletion.
  - id: Art. 12
    asks: Log events while the system runs.
    remains: Everything. An audit's log does not record the system in use.
  - id: Art. 14
    asks: Let people oversee the system in use.
    remains: Everything. Signing a release is not oversight in use.
  - id: Art. 15(5)
    asks: Withstand poisoning, adversarial inputs and other attacks.
    remains: Everything. This audit is not a security test.
  - id: Art. 72
    asks: Monitor performance after release, following a plan.
    remains: Everything. One audit is not post-market monitoring.
