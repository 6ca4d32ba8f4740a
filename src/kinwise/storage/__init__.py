"""The checksummed file that holds a saved model or scorer."""
