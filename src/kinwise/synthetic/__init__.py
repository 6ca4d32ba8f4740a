"""Networks drawn from the latent group model."""

from kinwise.synthetic.generator import Generated, generate

__all__ = ["Generated", "generate"]
