"""What the live page and the report share: the `figures` of a model, and the `assets` that draw them."""
