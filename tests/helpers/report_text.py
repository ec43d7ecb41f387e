"""The text of a report, without its markup."""

import html
import re


def text_of(folder):
    page = (folder / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
