"""From raw cells to typed columns. Features are written once against `Backend`, which has two forms."""
