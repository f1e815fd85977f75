"""From an audit to a retrained model: model-labelled groups, then GroupDRO."""
