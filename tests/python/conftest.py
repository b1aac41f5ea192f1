"""Settings for every test."""

import platform
import signal

import pytest
from browser import Browser, find_program

# A shell starts a background job with Ctrl-C ignored, and its programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def browser():
    system = platform.freedesktop_os_release()
    if "ubuntu" in system["ID"] + system.get("ID_LIKE", ""):
        try:
            find_program()
        except FileNotFoundError:
            pytest.skip("Ubuntu has Chromium only as a snap, which does not run here")
    with Browser() as browser:
        yield browser
