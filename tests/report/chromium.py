"""Headless Chromium, kept off the network."""

import shutil

PATH = shutil.which("chromium") or shutil.which("chromium-browser")
ALL_DRAWN = """() => document.readyState === 'complete'
    && [...document.querySelectorAll('.chart')]
        .every(box => !box.clientWidth || box.layout?.width === box.clientWidth)"""

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def launch(playwright):
    return playwright.chromium.launch(executable_path=PATH, args=_OFFLINE)
