"""The output formats, one module each: for streams of messages, and for reports of verdicts."""
