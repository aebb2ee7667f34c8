"""A report as a program and as a browser read it."""

import io
import os
import re
import subprocess
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.images = [], [], {}
        self.feed(html)
        self.headings = re.findall("<h2>(.*?)</h2>", html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, found := dict(attributes)))
        if tag == "img":
            self.images[found["alt"]] = np.array(Image.open(io.BytesIO(b64decode(found["src"].partition(",")[2]))))

    def handle_data(self, data):
        self.texts.append(data)

    def says(self, text):
        return any(text in each for each in self.texts)


def browse(page, *flags):
    flags += ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking")
    flags += ("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND")
    flags += (f"--user-data-dir={page.parent / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0))
    return subprocess.run(["chromium", *flags, page.as_uri()], capture_output=True, check=True, timeout=600)
