"""Turning a manifest's model source into a checked file."""
