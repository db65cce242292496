"""What a reader does with a page in Chromium."""

from contextlib import contextmanager

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


@contextmanager
def as_wide_as(page, width):
    screen = {"width": width, "height": 700, "deviceScaleFactor": 2, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        yield
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def find(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def shown(page, selector):
    """The text of those that a reader can see."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(each => each.checkVisibility()).map(each => each.innerText.trim())"""
    return page.execute_script(script, selector)


def press(page, *keys, holding=None):
    """Type on the keyboard, wherever the focus is."""
    actions = ActionChains(page, duration=0)
    if holding:
        actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
    else:
        actions.send_keys(*keys).perform()


def saved_file(page, folder):
    """The bytes of the answers, as Ctrl+S saves them."""
    page.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)}
    )
    press(page, "s", holding=Keys.CONTROL)
    file = folder / "answers.csv"
    WebDriverWait(page, 30, poll_frequency=0.05).until(
        lambda _: file.exists() and file.read_bytes()
    )
    content = file.read_bytes()
    file.unlink()
    return content
