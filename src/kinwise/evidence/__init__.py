"""Evidence: pure functions of a network and its visible labels."""
