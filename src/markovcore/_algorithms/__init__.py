"""Arrays in, arrays out: the methods behind the public types."""
