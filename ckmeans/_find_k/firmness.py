"""The word for how firmly a group stands apart."""

WEAK = 1.5  # below this many times the threshold of evidence, another sample may well merge the group
FIRM = 3


def firmness_word(firmness: float) -> str:
    if firmness < WEAK:
        return "weak"
    return "clear" if firmness < FIRM else "firm"
