"""Results tables, lifts with intervals, and the promotion gate."""
