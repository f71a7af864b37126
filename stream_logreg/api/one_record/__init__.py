"""One dict at a time, for callers that can spare only microseconds."""
