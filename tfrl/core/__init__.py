"""The records, random streams and errors that all parts share."""
