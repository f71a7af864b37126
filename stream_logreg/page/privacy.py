"""Which features a page may name. It is for colleagues, who need not be allowed to see the records."""

import re

from stream_logreg.model.names import names_of
from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Integers
from stream_logreg.records import readings as r

_LEAST_COUNT = 5  # records. A rarer value may point to one person
_WITHOUT_TEXT = (r.SLOPE, r.BIN, r.GAP, r.HOUR, r.WEEKDAY, r.MONTH, r.MISSING)
_PERSONAL = re.compile(
    r"[\w+%-](@|%40)[\w-]+\.[\w-]"  # an e-mail address
    r"|(?<![\d.])(\d{1,3}\.){3}\d{1,3}(?![\d.])"  # an IP address
    r"|([0-9a-f]{1,4}:){7}[0-9a-f]|[0-9a-f]::[0-9a-f]"
    r"|(?<![\de])\+\d([ ().-]*\d){7}|\b\d{3}[ ).-]+\d{3}[ .-]\d{4}\b"  # a telephone number
    r"|~.*\d{3}"  # a piece of one, among a field's words
    r"|\?[\w.%-]+=[^&]|://[^/ ]*@",  # a URL's query, or its login
    re.IGNORECASE,
)


def is_personal(name: str) -> bool:
    return bool(_PERSONAL.search(name))


def fit_to_show(model: ModelState, slots: Integers) -> list[bool]:
    rows = model.slots[["reading", "count"]][slots].tolist()
    return [
        (count >= _LEAST_COUNT or reading in _WITHOUT_TEXT) and not is_personal(name)
        for (reading, count), name in zip(rows, names_of(model, slots), strict=True)
    ]
