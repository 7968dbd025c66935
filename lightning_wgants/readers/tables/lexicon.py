"""Tell people's names from ordinary terms by the words in a column's levels, in any letter case."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

_HONORIFIC_OR_INITIAL = re.compile(
    r"((?i:dr|prof|mr|mrs|miss|herr|frau|mme|dott)|[Mm]s|Sra)\.? \D+"
    r"|(?![A-Z]\. [a-z])([^\W\d]\. ?){1,2}[^\W\d]{3,}"  # A. Lovelace, but not E. coli
    r"|[^\W\d]{3,},? ([^\W\d]\. ?){1,2}"  # Lovelace, A.
)
_EAST_ASIAN_NAME = re.compile(
    r"[一-鿿]{1,3}\s[一-鿿ぁ-ヿ]{1,4}"
    r"|(佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田)\w{0,3}"
    r"|[王李张張刘劉陈陳杨楊黄赵吴徐孙]\w{1,2}|[김이박최정강조윤장임]\w{2}"
)
_SURNAME_SUFFIX = re.compile(r".{3,}(son|sen|berg|strom|quist|mann|sk[iy]|ska|wicz|ova?|enko|escu|ez|ов|ев|[ое]ва)")
_TERM_SUFFIX = re.compile(r".{3,}([ts]ions?|ments?|ings?|ics|ogy|ity|ness|[ae]nce|[cgnprt]ist|ical|itis|osis|ware)")
_CAPITALIZED_WORDS = re.compile(r"[^\W\d_][^\W\d_.]*([ ,'.-]+[^\W\d_]+){1,3}")
_MIN_MATCH_FRACTION = 1 / 3
"""The word lists are short, so this fraction of matching levels decides for the whole column."""
_MIN_NAME_MATCHES = 3
_MIN_USER_NAME_LENGTH = 6
_MIN_UNLISTED_NAMES = 8
_MIN_CAPITALIZED_FRACTION = 0.8
_MAX_TERM_FRACTION = 0.2
"""Some surnames are ordinary words, so up to this fraction of unlisted names may contain one."""


def has_person_names(levels: Sequence[str]) -> bool:
    """Whether many `levels` contain a known given name, surname, honorific or initial, and no ordinary term."""
    match_count = sum(map(_is_person_name, levels))
    min_count = max(min(_MIN_NAME_MATCHES, len(levels)), _MIN_MATCH_FRACTION * len(levels), 1)
    return match_count >= min_count


def has_name_format(levels: Sequence[str]) -> bool:
    """Whether `levels` are two to four capitalized words that are not ordinary terms, as unlisted names would be."""
    formatted_count = sum(map(_has_capitalized_words, levels))
    if formatted_count < max(_MIN_UNLISTED_NAMES, _MIN_CAPITALIZED_FRACTION * len(levels)):
        return False
    return sum(map(_has_term, levels)) <= _MAX_TERM_FRACTION * len(levels)


def has_ordinary_terms(levels: Sequence[str]) -> bool:
    """Whether many `levels` contain a common English word or the name of a country, state or large city."""
    return sum(map(_has_term, levels)) > _MIN_MATCH_FRACTION * len(levels)


def _is_person_name(level: str) -> bool:
    if _has_term(level):
        return False
    if _HONORIFIC_OR_INITIAL.fullmatch(level) or _EAST_ASIAN_NAME.fullmatch(level):
        return True
    return any(map(_is_name_word, _split_level(level)))


def _is_name_word(word: str) -> bool:
    if word in _load_words("given_names", "surnames") or _SURNAME_SUFFIX.fullmatch(word):
        return True
    # Without its first letter, a user name such as jsmith is a surname.
    return len(word) >= _MIN_USER_NAME_LENGTH and word[1:] in _load_words("surnames")


def _has_term(level: str) -> bool:
    terms = _load_words("common_words", "place_names")
    return any(word in terms or _TERM_SUFFIX.fullmatch(word) for word in _split_level(level))


def _has_capitalized_words(level: str) -> bool:
    words = level.split()
    if len(words) < 2 or not _CAPITALIZED_WORDS.fullmatch(level):
        return False
    return words[0][0].isupper() and words[-1][0].isupper()


def _split_level(level: str) -> list[str]:
    """Return the words of `level` in lower case and without accents."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", level))
    return re.findall(r"[^\W\d_]+", unaccented.lower())


@cache
def _load_words(*list_names: str) -> frozenset[str]:
    directory = files(__package__) / "word_lists"
    return frozenset(word for name in list_names for word in (directory / f"{name}.txt").read_text("utf-8").split())
