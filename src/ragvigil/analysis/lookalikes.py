"""The characters that messages write in place of those that chat tools would act on."""

_MARKS, _STAND_INS = "@<>&*`~|[]\\{}_#:.", "＠‹›＆∗ˋ∼¦［］＼｛｝ˍ＃꞉․"  # noqa: RUF001
LOOKALIKES = str.maketrans(_MARKS, _STAND_INS)
_ORIGINALS = str.maketrans(_STAND_INS, _MARKS)


def spellings(text: str) -> list[str]:
    """As it is, since stored text may have look-alikes too, and as it was before a message."""
    return list(dict.fromkeys([text, text.translate(_ORIGINALS)]))
