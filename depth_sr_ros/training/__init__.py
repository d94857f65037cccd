"""The trainer and an objective for each kind of model."""
