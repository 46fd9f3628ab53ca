"""What the formats with a record on each line share."""
