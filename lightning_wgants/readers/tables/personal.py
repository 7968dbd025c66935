"""Recognise personal data by a column's name or by the format of its values. A match only adds protection."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from lightning_wgants.readers.tables.names import split_words
from lightning_wgants.readers.tables.numbers import matches

_SUBJECT_ROLES = (
    "user|customer|cust|patient|pat|person|member|employee|emp|student|participant|respondent|passenger|"
    "subject|subj|donor|guest|applicant|borrower|claimant|insured|player|voter|resident|buyer|household"
)
_ORGANIZATION_ROLES = "client|tenant"
"""A few of these are more likely companies than the people whom the rows describe."""
_STAFF_ROLES = "doctor|physician|nurse|author|manager|teacher|salesperson|cashier|rep"
_OTHER_ROLES = "account|owner|driver|agent|seller|contact|spouse|mother|father|child|holder|sender|recipient"
_ROLES = f"{_SUBJECT_ROLES}|{_ORGANIZATION_ROLES}|{_STAFF_ROLES}|{_OTHER_ROLES}"
_KEY_WORDS = "id|no|nr|num|number|name"
_NAME_PARTS = "first|last|full|sur|fore|given|family|middle|maiden|nick|login|billing|shipping|f|l"
_CONTACT_DETAILS = r"(street|address|iban|ssn|passport|e ?mail|(tele)?phone|fax)( (home|work|line|no|number|\d))*\d?"
_PERSON_NUMBER_NAME = (
    r"(patient|kund|klant|personal|person|mitglied|mitarbeiter|matrikel)\w* ?(nummer|nr)"
    r"|(n[uú]m[eé]ro|num|nr|id|c[oó]digo|codice)( d[eiou])? (pa[cz]ient|client|emplead|employ)\w*|matr[ií]cul[ae]"
)
# Each pattern of a column's name has the number of distinct values from which it counts. With fewer, the column
# is more likely a category, such as email (yes, no) or contact (cellular, telephone, unknown).
_SUBJECT_KEY_NAMES = {
    rf"ssn|mrn|(.* )?({_SUBJECT_ROLES}) ?({_KEY_WORDS})": 1,
    rf"id|uid|pid|(.* )?({_ORGANIZATION_ROLES}) ?({_KEY_WORDS})": 5,
    rf"({_SUBJECT_ROLES}|{_ORGANIZATION_ROLES})( ?(key|code))?": 8,
}
_PERSONAL_NAMES = {
    **_SUBJECT_KEY_NAMES,
    rf"(.* )?(({_ROLES}) ?({_KEY_WORDS})|({_NAME_PARTS}) ?name( .*)?)": 1,
    rf"first|last|name|patient|person|employee|(.* )?({_STAFF_ROLES}|{_CONTACT_DETAILS})": 3,
    rf"(.* )?({_ROLES})( ?(key|code))?": 8,
    _PERSON_NUMBER_NAME: 8,
}
_BIRTH_DATE_NAME = re.compile(r"(.* )?(dob|born|birth ?(date|day)?|(date ?of ?)birth)( .*)?")
_AGE_NAME = re.compile(r"(.* )?(age|âge|alter|edad|età|idade|leeftijd|wiek|yob|birth ?year|year of birth)|年齢|年龄")
_SEX_NAME = re.compile(r"(.* )?(sex[eo]?|gender|g[eéê]nero|sesso|geschlecht|geslacht|płeć|kön)|性別|性别")
_SEX_LEVEL = re.compile(r"(?i)[fmw]|(fe)?male|(wo)?man|männlich|weiblich|homme|femme|hombre|mujer|[男女]性?")
_PLACEHOLDER = re.compile(
    r"(?i)none|null|n/?a|unknown|missing|self|other|anon(ymous)?|unassigned|not \w+|no (one|\w{4,})|nobody|default"
    r"|(guest|walk[ -]?in|cash)( (customer|sale|user))?|[a-z]{0,4}[\W0]*0{3}[\W0]*|[\W0]+"
)
_STREET_PREFIXES = "rue|avenue|boulevard|chemin|allée|impasse|via|viale|piazza|calle|avenida|plaza|rua|ul|ulica"
_STREET_TYPES = "st|street|rd|road|ave|avenue|blvd|boulevard|ln|lane|dr|drive|way|ct|court|pl|place|terrace|close"
_PERSONAL_VALUE = "|".join(
    (
        r"\S+@\S+\.\w+",  # e-mail address
        r"(\+\d{1,3}[ .-]?)?\(?\d{3}\)?[ .-]?\d{2,3}[ .-]\d{4}",  # North American telephone or social security number
        r"(\+|0)\d([ ./-]?\d){8,13}",  # other telephone number
        r"[A-Z]{2}\d\d( ?[A-Z0-9]){11,30}",  # IBAN
        rf"\d+\w? .+ (?i:{_STREET_TYPES})\.?(,.*)?",  # street address
        r".*(?i:stra(ss|ß)e|str\.|weg|gasse|straat|gatan) \d+\w?(,.*)?",
        rf"\d+\w?,? (?i:{_STREET_PREFIXES})\.? .+",
        rf"(?i:{_STREET_PREFIXES})\.? \D+ \d+\w?(,.*)?",
    )
)
_QUANTITY = r"^\d+ ?(?i:wheel|lane|way|speed|door|inch|[gt]b) "
"""It starts a term such as "4 Wheel Drive", which has the format of a street address."""
_MIN_SENTENCE_WORDS = 4
_MIN_LOWERCASE_WORDS = 3
_UNSPACED_SENTENCE = re.compile(r"[ぁ-ヿ一-鿿、。，]{12}")


def is_subject_key_name(name: str, value_count: int) -> bool:
    """Whether a column of this name, with `value_count` distinct values, identifies the person that a row describes."""
    return _matches_name(_SUBJECT_KEY_NAMES, name, value_count)


def is_personal_name(name: str, value_count: int) -> bool:
    """Whether a column of this name, with `value_count` distinct values, identifies any person."""
    return _matches_name(_PERSONAL_NAMES, name, value_count)


def is_birth_date_name(name: str) -> bool:
    return _BIRTH_DATE_NAME.fullmatch(split_words(name)) is not None


def match_personal_values(texts: pa.Array) -> np.ndarray:
    """Return a mask of the `texts` that are formatted like contact or account details."""
    is_personal = matches(texts, f"^({_PERSONAL_VALUE})$")
    return is_personal & ~matches(texts, _QUANTITY) if is_personal.any() else is_personal


def is_person_number_name(name: str) -> bool:
    """Whether `name` means a person's number in a language other than English."""
    return re.fullmatch(_PERSON_NUMBER_NAME, split_words(name)) is not None


def is_age_name(name: str) -> bool:
    return _AGE_NAME.fullmatch(split_words(name)) is not None


def is_sex_column(name: str, levels: Sequence[str]) -> bool:
    has_sex_levels = len(levels) > 1 and all(map(_SEX_LEVEL.fullmatch, levels))
    return has_sex_levels or _SEX_NAME.fullmatch(split_words(name)) is not None


def is_placeholder_text(text: str) -> bool:
    return _PLACEHOLDER.fullmatch(text) is not None


def is_sentence(text: str) -> bool:
    """Whether `text` reads like a sentence. A title, whose words are capitalized, does not."""
    words = text.split()
    lowercase_count = len(words) if text.isupper() else sum(word[0].islower() for word in words)
    is_spaced_sentence = len(words) >= _MIN_SENTENCE_WORDS and lowercase_count >= _MIN_LOWERCASE_WORDS
    return is_spaced_sentence or _UNSPACED_SENTENCE.search(text) is not None


def _matches_name(min_value_counts: Mapping[str, int], name: str, value_count: int) -> bool:
    words = split_words(name)
    return any(value_count >= minimum and re.fullmatch(pattern, words) for pattern, minimum in min_value_counts.items())
