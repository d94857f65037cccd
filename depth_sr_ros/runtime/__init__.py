"""A model on a device."""
