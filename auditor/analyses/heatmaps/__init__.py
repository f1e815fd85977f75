"""Where a class's learned look lies in its exemplars (SaMyNa, appendix A)."""
