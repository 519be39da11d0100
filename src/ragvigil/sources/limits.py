"""Limits on the size of a record or an object. docs/sources.md states the same figures."""

MIB = 1 << 20

MAX_RECORD_BYTES = 32 * MIB
MAX_NESTING = 250
MAX_EXPANSION = 1_000
"""How many times its stored size an object may unpack to, once past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 128 * MIB
MAX_MESSAGE_BYTES = 128 * MIB
"""One OTLP protobuf message, which holds a batch of spans."""
MAX_WORKBOOK_BYTES = 256 * MIB
MAX_SKIPPED_BYTES = 128 * MIB
"""How far past a broken record to search for the next."""
MAX_COLUMNS = 20_000
MAX_SHEET_CELLS = 20_000_000
MAX_MESSAGES = 2_000
MAX_SPANS = 20_000
MAX_BUFFER_BYTES = 128 * MIB
"""The compressed size of all spans that wait for the rest of their trace."""
MAX_BAD_IN_A_ROW = 100_000
MAX_RAW_CHARACTERS = 100_000
"""How much of a rejected record quarantine keeps."""

TOO_LARGE = f"The record is larger than {MAX_RECORD_BYTES // MIB} MiB. Split it or shorten it."
TOO_DEEP = f"The record is nested more than {MAX_NESTING} levels deep. Flatten it."
NOT_UTF8 = "The text is not UTF-8. Save the file as UTF-8."


class BadContent(Exception):
    """A fault of the data. The message is the reason for quarantine, so it quotes no value."""
