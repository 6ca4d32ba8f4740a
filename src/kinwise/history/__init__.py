"""Point-in-time features of dated tables, and the model that scores each row as of its own time."""
