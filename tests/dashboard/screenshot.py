"""Retake the README's picture: `python -m tests.dashboard.screenshot PATH/dashboard.html`."""

import sys
from pathlib import Path

import orjson

from tests.dashboard.browsing import chromium
from tests.support import ROOT

PICTURE = ROOT / "docs" / "images" / "dashboard.png"
WIDTH = 1100


def main(path):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.goto(Path(path).resolve().as_uri() + "#metric=faithfulness")
        # As it looks when the sample's last trace has just come in, whenever the picture is taken.
        page.clock.set_fixed_time(orjson.loads(page.text_content("#data"))["newest_trace"])
        page.reload()
        answer = page.locator(".answer").first.bounding_box()
        area = {"x": 0, "y": 0, "width": WIDTH, "height": answer["y"] + answer["height"] + 12}
        page.screenshot(path=PICTURE, full_page=True, clip=area)


if __name__ == "__main__":
    main(sys.argv[1])
