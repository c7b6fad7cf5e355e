"""A failing job as a report for its vendor: one zip that was seen to reproduce the failure."""
