"""Real Chromium on the shared `serve`. SCREENSHOTS=FOLDER keeps a picture of each page checked."""

import os
import re
import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.paths import ROOT

AXE = ROOT / "portal/node_modules/axe-core/axe.min.js"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
# Chromium draws its address bar as a hidden web page, which costs half a second in each context.
ADDRESS_BAR = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI"
# The flag replaces Playwright's own list, so this repeats the entries that keep the browser off the
# network and make navigation predictable.
AS_PLAYWRIGHT = (
    "AimEnabled,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate,PaintHolding,"
    "AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,ThirdPartyStoragePartitioning"
)
FLAGS = [
    f"--disable-features={ADDRESS_BAR},SpareRendererForSitePerProcess,{AS_PLAYWRIGHT}",
    # Drawing directly is cheaper than emulating a graphics card.
    "--disable-gpu",
    "--disable-software-rasterizer",
    # A page lives too briefly to repay the optimising compilers.
    "--js-flags=--max-opt=1",
]
# Only serious and critical findings fail a test, so the rules that find nothing worse are not run.
FIND_VIOLATIONS = """async () => {
    const rules = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
    const found = await axe.run({
        rules: Object.fromEntries(rules.map(rule => [rule.id, {enabled: false}])),
        resultTypes: ["violations"],
        selectors: false,
        preload: false,
    });
    return found.violations;
}"""

# Several tests share two cores, and a wait ends as soon as its condition holds.
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


# Not for the session: while Playwright runs, it holds this thread's event loop.
@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(params=[NARROW, WIDE], ids=["phone", "desktop"])
def width(request):
    """Runs a test twice: its pages open at a phone's width, then at a desktop's."""
    return request.param


@pytest.fixture
def viewport(request):
    return request.getfixturevalue("width") if "width" in request.fixturenames else WIDE


def close(context):
    """Chromium can hang on closing a page in mid-navigation, so each page is emptied first."""
    for page in context.pages:
        # The page's own navigation may interrupt this one, or a draft may refuse to be left.
        for _ in range(3):
            with suppress(Error):
                page.goto("about:blank")
                break
    context.close()


@pytest.fixture
def visit(browser, viewport):
    """Opens a page, signed in as a Caller. Errors, and requests to other hosts, fail the test."""
    contexts, faults = [], []

    def open_page(person, path="/", also=(), **options):
        # An endless animation would be drawn for as long as the test waits.
        options = {"reduced_motion": "reduce"} | options
        contexts.append(browser.new_context(viewport=viewport, base_url=person.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        own = (person.url, "data:", "blob:", *also)
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        link = person.token and person.post("/api/sign-in-links", {"path": path})["url"]
        page.goto(link or path)
        return page

    yield open_page
    for context in contexts:
        close(context)
    assert faults == []


@pytest.fixture
def inspect(request, viewport):
    """Checks the page as it stands: wide in the light theme, and at 390 px in the dark.

    A test that uses `width` is checked at its own width only.
    """
    looks = [("narrow", NARROW, "dark"), ("wide", WIDE, "light")]
    if "width" in request.fixturenames:
        looks = [look for look in looks if look[1] == viewport]

    def check(page, name):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        for label, size, scheme in looks:
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(
                    path=f"{folder}/{name}-{label}.png", full_page=True, caret="initial"
                )
            assert [
                (violation["id"], [node["html"] for node in violation["nodes"][:3]])
                for violation in page.evaluate(FIND_VIOLATIONS)
                if re.match("serious|critical", violation["impact"])
            ] == [], label
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]

    return check
