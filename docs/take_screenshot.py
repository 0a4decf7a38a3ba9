"""Retakes the pictures in docs/images from the example piece and the bundled weights.

Run `python docs/take_screenshot.py`, with Playwright installed and chromium on the PATH.
"""

import shutil
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import motivic

IMAGES = Path(__file__).parent / "images"


def click(page: Page, selector: str) -> None:
    """Clicks, and waits for any sound to end, so that no picture has a moving cursor."""
    page.locator(selector).first.click()
    page.wait_for_selector("#play:not(.playing)")
    page.mouse.move(0, 0)


def take(page: Page, name: str, first: str, last: str) -> None:
    """Saves the rectangle from the top left of one element to the bottom right of another."""
    start, end = (page.locator(selector).first.bounding_box() for selector in (first, last))
    width, height = end["x"] + end["width"] - start["x"], end["y"] + end["height"] - start["y"]
    page.screenshot(path=IMAGES / name, clip=start | {"width": width, "height": height})


def overview(page: Page) -> None:
    while page.locator(".opener[aria-expanded=false]").count():
        click(page, ".opener[aria-expanded=false]")
    take(page, "timeline.png", "#overview", "#overview")


def theme(page: Page) -> None:
    # The theme's stack, from where it enters in the bass.
    click(page, ".card button:text-is('17')")
    page.screenshot(path=IMAGES / "report.png")
    page.set_viewport_size({"width": 1360, "height": 620})
    page.locator(".statement-row[aria-current=true]").evaluate(
        "(row) => (cards.scrollTop += row.getBoundingClientRect().y - cards.getBoundingClientRect().y - 56)"
    )
    take(page, "statements.png", "aside", "aside")


def correcting(page: Page) -> None:
    click(page, "#correct")
    click(page, "#form button >> nth=-1")
    page.get_by_label("Name", exact=True).click(click_count=3)
    page.keyboard.type("postlude\n")
    take(page, "correcting.png", ".toolbar", "#overview")


if __name__ == "__main__":
    report = motivic.analyze().to_html()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for scene in (overview, theme, correcting):
            page = browser.new_page(viewport={"width": 1360, "height": 900}, device_scale_factor=1.5)
            page.set_content(report)
            page.wait_for_selector("body.ready")
            scene(page)
            page.close()
