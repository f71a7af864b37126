"""The formats in which each line is a record that stands alone, as it can in a message or a request."""

from stream_logreg.formats.json.scanner import json_lines
from stream_logreg.formats.sparse_text import libsvm, vowpal_wabbit

LINE_FORMATS = {"jsonl": json_lines, "libsvm": libsvm, "vw": vowpal_wabbit}
