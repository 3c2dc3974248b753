"""How rooms and zones were used: recorded in SQLite, and reported."""
