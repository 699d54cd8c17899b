"""The course as a folder, and two real browsers to open it in."""

import json
import re
import shutil
import subprocess
from itertools import count

import pytest

from tubefit import lessons

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
ALONE = {"network.dns.disabled": True, "app.normandy.enabled": False}
ALONE |= {"app.shield.optoutstudies.enabled": False, "nimbus.rollouts.enabled": False}


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    for name, page in lessons.course().items():
        (folder / name).write_text(page, "utf-8")
    return folder


@pytest.fixture(scope="module")
def chromium_browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def chromium(chromium_browser):
    """An offline page. The test fails on any script error, or request for more than a page."""
    page, faults = chromium_browser.new_page(offline=True), []
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    yield page
    page.close()
    assert faults == []


# A busy Firefox lays out a formula that it has only half parsed, and says this of it. So the
# children are counted once the page is whole.
HALF_PARSED = "Incorrect number of children"
WRONG_CHILDREN = """() => [
    [2, "msub, msup, munder, mover, mfrac, mroot"], [3, "msubsup, munderover"],
].flatMap(([count, tags]) => [...document.querySelectorAll(tags)]
    .filter(node => node.children.length != count).map(node => node.outerHTML))"""


class Firefox:
    """Three of a Playwright page's methods, over WebDriver BiDi.

    Playwright itself drives only its own patched build of Firefox.
    """

    def __init__(self, socket):
        self.socket, self.numbers, self.faults = socket, count(), []
        self.ask("session.new", capabilities={})
        self.ask("session.subscribe", events=["log.entryAdded"])
        self.tab = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (reply := json.loads(self.socket.recv(timeout=120))).get("id") != number:
            if HALF_PARSED not in reply["params"]["text"]:
                self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.ask("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        self.faults += self.evaluate(WRONG_CHILDREN)

    def set_viewport_size(self, size):
        self.ask("browsingContext.setViewport", context=self.tab, viewport=size)

    def evaluate(self, function, argument=None):
        call = f"(async () => JSON.stringify([await ({function})({json.dumps(argument)})]))()"
        target = {"context": self.tab}
        reply = self.ask("script.evaluate", expression=call, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])[0]


@pytest.fixture(scope="module")
def firefox_browser(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("firefox is not on PATH")
    connect = pytest.importorskip("websockets.sync.client").connect
    profile = tmp_path_factory.mktemp("profile")
    (profile / "user.js").write_text(
        "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in ALONE.items()),
        "utf-8",
    )
    command = [program, "--headless", "--offline", "--no-remote", "--profile", profile]
    command += ["--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"ws://\S+", line) for line in process.stderr)
            with connect(f"{next(filter(None, addresses))[0]}/session", max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.fixture
def firefox(firefox_browser):
    firefox_browser.faults.clear()
    firefox_browser.goto("about:blank")
    yield firefox_browser
    assert firefox_browser.faults == []


@pytest.fixture(params=["chromium", "firefox"])
def page(request):
    return request.getfixturevalue(request.param)
