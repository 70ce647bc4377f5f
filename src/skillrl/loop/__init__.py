"""The use cases: propose, record, score, promote, train, optimize."""
