"""Improve markdown skill documents from delayed A/B outcomes."""
