"""The local web page on which a reviewer decides and signs."""
