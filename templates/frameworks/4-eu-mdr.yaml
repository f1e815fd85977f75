name: EU Medical Device Regulation (MDR)
note: >-
  Regulation (EU) 2017/745, in this tool's own words. This table matters only if the model is a
  medical device or part of one. The manufacturer, called the provider here, decides that. An audit
  tests a model and not the finished device, so no row is rated “direct”. The rows were checked against
  a third party's copy of the text as consolidated on 19 July 2026. Check a citation on EUR-Lex
  before relying on it.
provisions:
  - id: Annex I 1
    asks: Achieve the intended performance in normal use, with risks that are acceptable beside the benefits.
    evidence: [performance, groups, robustness]
    remains: Evidence of safety and benefit, and that these images are like those in use.
  - id: Annex I 3(b), (c)
    asks: Identify known and foreseeable hazards, and estimate and evaluate their risks.
    evidence: [findings, groups, robustness]
    remains: The risk management system, other hazards, and the harm that each error does.
  - id: Annex I 15.1
    asks: Make a diagnostic device accurate, precise and stable enough, and state its limits of accuracy.
    evidence: [performance, groups]
    remains: The judgement of what is accurate enough, and tests of stability and of precision on repeated measurements.
  - id: Annex I 17.1
    asks: Design software to be repeatable and reliable, and to perform as its intended use requires.
    evidence: [performance, robustness]
    remains: Tests of repeatability, of reliability and of what happens after a fault.
  - id: Annex I 17.2
    asks: Develop software to the state of the art, with risk management, verification and validation.
    evidence: [policy, verdict]
    remains: The development life cycle, information security, and all other testing.
  - id: Annex I 23.4(e), (g)
    asks: Give the performance characteristics and residual risks in the instructions for use.
    evidence: [performance, groups, findings, robustness]
    remains: The instructions themselves, and the judgement of which risks remain.
  - id: Annex II 6.1(b)
    asks: Document the design, analysis and results of tests, including software verification and validation.
    evidence: [method, verdict, data_quality]
    remains: Tests of the finished device, on each hardware configuration and in the user's environment.
  - id: Art. 10(8)
    asks: Keep the technical documentation available to the authorities.
    evidence: [signatures]
    remains: The other documents, and storage for at least 10 years after the last device is placed on the market (15 years for implantable devices).
  - id: Annex I 17.4
    asks: Set minimum requirements for hardware, networks and IT security.
    remains: Everything. This audit is not a security test.
  - id: Art. 61(1)
    asks: Carry out a clinical evaluation, and base conformity on clinical data that gives sufficient clinical evidence.
    remains: Everything. This audit is not a clinical evaluation.
  - id: Art. 83
    asks: Run a post-market surveillance system that gathers and analyses data on each device throughout its lifetime.
    remains: Everything. One audit is not post-market surveillance.
