"""This machine: where things are stored, files and child processes."""
