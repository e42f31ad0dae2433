"""Label readers."""
