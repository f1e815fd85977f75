name: ISO/IEC 42001:2023
note: >-
  A voluntary standard, in this tool's own words, from public outlines. Some guides number the
  controls differently, so check them against the standard.
provisions:
  - id: A.5.4
    asks: Assess the impact on people and groups.
    evidence: [groups]
    remains: The impact assessment itself.
  - id: A.6.2.4, A.6.2.5
    asks: Verify and validate the system, and control its deployment.
    evidence: [policy, verdict, robustness, signatures]
    remains: Other validation, and the deployment plan.
  - id: A.6.2.7, A.7.4
    asks: Keep technical documentation, and manage the quality of data.
    evidence: [signatures, data_quality, groups]
    remains: The other documents, and the requirements for data.
