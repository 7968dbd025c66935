"""What a column's name says about it."""

import re

import numpy as np

_PEOPLE = "user|customer|client|patient|person|member|employee|student|participant|respondent|passenger"
_PEOPLE += "|doctor|physician|owner|author|driver|manager|teacher|donor|emp|cust"
_OWNERS = f"{_PEOPLE}|subject|account|order|item|product|record|row|sample|session|transaction|device|case|movie|store"
_ID = re.compile(rf"|#|(.* )?(id|uid|pid|uuid|guid)|id .*|({_OWNERS})id|unnamed \d+")
_COUNTER = re.compile(rf"index|idx|row|no|nr|num|(s|sl|sr|serial|{_OWNERS}) (no|nr|num|number|index)")
_SECRET = re.compile(
    r"(.* )?(ssn|iban|mrn|imei|e ?mail( address)?|(tele)?phone ?\d?|passport|credit card)|tel|mobile|"
    r"(.* )?(phone|mobile|account|acct|card|nhs|passport|security|licen[sc]e|policy) ?(no|nr|num|number)"
)
_PERSONS_NAME = re.compile(rf"(first|last|full|sur|given|family|middle|nick|{_PEOPLE}) ?name")
_PERSON = re.compile(rf"name|(.* )?address|ref(erence)?|{_PEOPLE}")
_PERSONS_NUMBER = re.compile(rf"({_PEOPLE}|subject)( ?(no|nr|num|number|key|code))?")
_PROSE = re.compile(r"(.* )?(comment|note|remark|review|feedback|message|text|bio)s?")


def split_words(name: str) -> str:
    """userId, user_id and User ID all give "user id"."""
    return " ".join(re.sub(r"[_.:-]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def is_id(name: str) -> bool:
    return _ID.fullmatch(split_words(name)) is not None


def is_numeric_id(name: str, values: np.ndarray) -> bool:
    """Whole numbers under a name that says so. Under `No.` or `index`, they must count the rows too."""
    if (values[np.isfinite(values)] % 1).any():  # such as an inner diameter
        return False
    is_counter = name != "NO" and _COUNTER.fullmatch(split_words(name)) is not None
    return is_id(name) or (is_counter and bool((np.diff(np.sort(values)) > 0).all()))


def counts_rows(values: np.ndarray) -> bool:
    return bool(len(values) >= 5 and values[0] in (0, 1) and (np.diff(values) == 1).all())


def is_secret(name: str) -> bool:
    return _SECRET.fullmatch(split_words(name)) is not None


def is_persons_name(name: str) -> bool:
    return _PERSONS_NAME.fullmatch(split_words(name)) is not None


def is_personal(name: str) -> bool:
    return _PERSON.fullmatch(split_words(name)) is not None


def numbers_people(name: str) -> bool:
    return _PERSONS_NUMBER.fullmatch(split_words(name)) is not None


def is_prose(name: str) -> bool:
    return _PROSE.fullmatch(split_words(name)) is not None
