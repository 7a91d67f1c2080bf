"""Between AnnData and the gate: what is read from the object, and how results are kept in it."""
