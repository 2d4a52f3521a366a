"""Rules, reasons and reports, from a `Model`."""
