"""The stated limits. Past one, Pellucid refuses before it allocates."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_SCORECARD_OUTPUTS = 50  # classes or targets; the time to fit grows as their cube
MAX_CATEGORIES = 100_000  # distinct values in one column
MAX_CELL_LENGTH = 100_000  # characters
MAX_LINE_LENGTH = 20_000_000  # characters
MAX_MODEL_BYTES = 256_000_000
