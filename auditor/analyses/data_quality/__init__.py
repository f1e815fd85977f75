"""What the audit and training data hold. No answer of the audited model plays a part."""
