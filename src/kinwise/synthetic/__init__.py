"""Networks drawn from the latent group model, and dated tables of orders."""

from kinwise.synthetic.generator import Generated, generate
from kinwise.synthetic.orders import GeneratedOrders, generate_orders

__all__ = ["Generated", "GeneratedOrders", "generate", "generate_orders"]
