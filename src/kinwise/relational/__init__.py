"""Evidence across the tables of a database whose predicted table has no time."""
