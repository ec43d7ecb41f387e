"""The text of a report, without its markup."""

import html
import re


def text_of(folder, until="</body>"):
    page = (folder / "report.html").read_text("utf-8").partition("<body>")[2].partition(until)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def first_page_of(folder):
    return text_of(folder, until="</header>")
