"""Maps, concept scores and interventions."""
