"""The HTML report, and the text of pull requests and job summaries."""
