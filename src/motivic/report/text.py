"""Users' names and titles, made safe for a terminal or a picture."""


def printable(text: str, longest: int | None = None) -> str:
    text = "".join(letter if letter.isprintable() else " " if letter.isspace() else "?" for letter in text)
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"
