"""Make Physical: corrects the path and spin of a body, and fits its legs to them."""
