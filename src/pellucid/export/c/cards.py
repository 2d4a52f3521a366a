def card_lines(model): return None
