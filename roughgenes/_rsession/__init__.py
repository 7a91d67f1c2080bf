"""R as a back end: the session, conversion in both directions, and limma."""
