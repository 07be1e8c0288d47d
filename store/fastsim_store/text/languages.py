"""Telling a dictionary's header of two languages from a pair of words."""

import re
import unicodedata
from collections.abc import Sequence

# Each line is one language: its ISO 639 codes, then its names, without accents.
_LANGUAGES = """
en eng english englisch anglais ingles inglese engels английскии 英语 英語
de deu ger german deutsch allemand aleman tedesco alemao duits немецкии
fr fra fre french franzosisch francais frances francese frans французскии
es spa spanish spanisch espagnol espanol castellano spagnolo espanhol spaans испанскии
it ita italian italienisch italien italiano italiaans
pt por portuguese portugiesisch portugais portugues portoghese
nl nld dutch niederlandisch neerlandais neerlandes olandese nederlands
ru rus russian russisch russe ruso russo русскии
zh zho chinese mandarin chinesisch chinois chino cinese 中文 汉语
ja jpn japanese japanisch japonais japones giapponese 日本語
ko kor korean koreanisch coreen coreano 한국어
ar ara arabic arabisch arabe arabo العربية
tr tur turkish turkisch turc turco turkce
pl pol polish polnisch polonais polaco polski
cs ces czech tschechisch cestina
sv swe swedish schwedisch suedois svenska
da dan danish danisch dansk
no nor norwegian norwegisch norsk
fi fin finnish finnisch suomi
hu hun hungarian ungarisch magyar
el ell greek griechisch ελληνικα
he heb hebrew עברית
hi hin hindi
uk ukr ukrainian украінська
ro ron romanian romana
bg bul bulgarian български
hr hrv croatian hrvatski
ca cat catalan catala
et est estonian eesti
fa fas persian farsi
id ind indonesian
vi vie vietnamese
th tha thai
sw swa swahili
cy cym welsh cymraeg
la lat latin latein
"""
_AROUND = re.compile(r"\b(words?|terms?|translations?|source|target|src|tgt|wort|mot|l[12])\b")


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _language(cell: str) -> str | None:
    """Find the language that a cell names, as "German", "de-DE" and "word_de" do."""
    words = re.findall(r"\w+", _AROUND.sub("", _plain(cell).replace("_", " ")))
    if not words or len(words) > 2 or (words[1:] and len(words[1]) > 2):
        return None
    return next(
        (line for line in _plain(_LANGUAGES).splitlines() if words[0] in line.split()), None
    )


def names_languages(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row names two languages. "deutsch, german" names one, and is an entry."""
    names = [cell.strip() for cell in cells if cell.strip()]
    found = {name: language for name in names if (language := _language(name))}
    if len(found) > 1:
        # "cat, de" is no header, since nobody mixes two kinds of code.
        return len(set(found.values())) > 1 and set(map(len, found)) != {2, 3}
    # A language that is not listed shows by its capital, above words that have none.
    lower = 2 * sum("".join(row).islower() for row in below) > len(below)
    return len(names) == 2 and any(n[3:] for n in found) and lower and all(map(str.istitle, names))
