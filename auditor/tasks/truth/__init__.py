"""What the tasks share in reading the truth from folders and tables. It needs no torch."""
