"""Task agents: a skill and a state in, whitelisted parameters out."""
