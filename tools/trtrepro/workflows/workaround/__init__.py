"""Rewrites and settings that get a failing model past the compiler."""
