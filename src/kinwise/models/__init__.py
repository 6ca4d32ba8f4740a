"""The models, one to a file. `base.Model` is their protocol and `registry` their list."""
