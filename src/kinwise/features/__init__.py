"""Features of a network and its visible labels: the evidence that `auto` weighs."""
