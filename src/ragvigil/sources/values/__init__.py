"""Single values as applications and spreadsheets write them: text, lists, times and messages."""
