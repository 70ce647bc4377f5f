"""The skill optimizer: a causal language model with a LoRA adapter (paper, 3.2 and 3.3.2)."""
