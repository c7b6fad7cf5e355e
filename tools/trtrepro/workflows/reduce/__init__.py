"""Making a failing model as small as it can be with the same failure."""
