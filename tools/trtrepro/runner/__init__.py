"""Job in, observation out."""
