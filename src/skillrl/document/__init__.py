"""Parse, address, edit, diff and cost markdown documents."""
