import shutil

import pytest


# Playwright keeps an event loop running in this thread, so it must stop before other modules start their own.
@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no browser (install chromium)")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab of a laptop's size. A script's error, or a breach of the content policy, fails the test."""
    tab, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda message: faults.extend([message.text] * ("Content Security Policy" in message.text)))
    yield tab
    tab.close()
    assert faults == []
