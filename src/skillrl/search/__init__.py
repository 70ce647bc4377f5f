"""Which edits are worth an arm. This guides tests, and is never evidence for a promotion."""
