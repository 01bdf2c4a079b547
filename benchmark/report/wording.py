"""Small pieces of prose that several formats share."""

_JOINERS = "\u200c\u200d"  # Invisible, but part of Persian words and of emoji.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """A name from someone's file must not move the cursor or break a row."""
    return "".join(
        letter if letter.isprintable() or letter in _JOINERS else repr(letter)[1:-1] for letter in text
    )
