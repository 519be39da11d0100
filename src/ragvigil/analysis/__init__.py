"""Questions put to the tables. The page, the messages and the terminal all ask here."""
