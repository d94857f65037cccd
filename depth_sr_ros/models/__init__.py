"""The networks, their checkpoints and their export."""
