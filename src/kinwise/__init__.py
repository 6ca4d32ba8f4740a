"""Predict the unknown labels in a network."""
