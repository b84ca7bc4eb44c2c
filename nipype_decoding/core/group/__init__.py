"""From participants to the group."""
