"""What the pytest plugin does once a run has cases."""
