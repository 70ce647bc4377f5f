"""Git plumbing, the ledger and the artifact store."""
