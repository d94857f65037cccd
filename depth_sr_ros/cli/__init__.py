"""The depth-sr command, one file a command."""
