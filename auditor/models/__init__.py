"""The audited model, behind one interface."""
