"""Whether there is a browser to drive, found out without importing or starting anything."""

import os
import time
from functools import lru_cache
from importlib.machinery import PathFinder

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
MAC_APPS = ("Chromium", "Google Chrome")
HAD_PLAYWRIGHT = bool(PathFinder.find_spec("playwright"))  # which spares each worker the search
NO_PLAYWRIGHT = (
    "Playwright is not installed; run snowpea's installer again with SNOWPEA_EXTRAS=browser"
)
NO_CHROMIUM = (
    "no Chromium or Chrome is on PATH; install one (`apt install chromium`, or"
    " `brew install --cask google-chrome`), or set browser.executable"
)


def find(chosen: str, path: str) -> str | None:
    folders = list(filter(os.path.isabs, path.split(":")))  # the others would be the project's
    names = [chosen] if chosen else NAMES
    places = [os.path.join(folder, name) for name in names for folder in folders or ["/"]]
    if not chosen:
        places += [f"/Applications/{app}.app/Contents/MacOS/{app}" for app in MAC_APPS]
    return next((x for x in places if os.access(x, os.X_OK) and os.path.isfile(x)), None)


def lack(chosen: str, path: str) -> str | None:
    """What is missing, and how to get it."""
    return _lack(chosen, path, int(time.monotonic()))


@lru_cache(maxsize=1)
def _lack(chosen: str, path: str, second: int) -> str | None:
    """A turn asks for each tool, several times, yet an installation must be noticed."""
    if not (HAD_PLAYWRIGHT or PathFinder.find_spec("playwright")):
        return NO_PLAYWRIGHT
    if not find(chosen, path):
        return f"browser.executable, {chosen}, is not a program" if chosen else NO_CHROMIUM
    return None
