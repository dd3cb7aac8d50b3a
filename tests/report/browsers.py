"""Headless Chromium and Firefox behind one small interface, both kept off the network.

Playwright drives Chromium. It can't drive a stock Firefox, so that is spoken to in WebDriver BiDi.
"""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

_CHROMIUM_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_FIREFOX_OFFLINE = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
_FIREFOX_KEYS = {"Enter": "\ue007", "Tab": "\ue004", "Space": " "}
_PATIENCE = 30


class Tab:
    """`faults` gathers every console message, error, dialog and request for anything but the page."""

    def texts(self, selector):
        """Of the elements that show, with spaces as a reader sees them."""
        script = """selector => [...document.querySelectorAll(selector)]
            .filter(each => each.checkVisibility()).map(each => each.innerText.replace(/\\s+/g, " ").trim())"""
        return self.run(script, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def fill(self, selector, value):
        script = """([selector, value]) => {
            const field = document.querySelector(selector);
            field.value = value;
            field.dispatchEvent(new Event("input", { bubbles: true }));
        }"""
        self.run(script, [selector, value])

    def focus(self, selector):
        self.run("selector => document.querySelector(selector).focus()", selector)

    @property
    def address(self):
        return self.run("() => location.href")


class ChromiumTab(Tab):
    def __init__(self, browser, scripts):
        self.page, self.faults = browser.new_page(java_script_enabled=scripts), []
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", self.faults.append)
        self.page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        self.page.on(
            "request", lambda request: "index.html" in request.url or self.faults.append(request.url)
        )
        self.run, self.click, self.press = self.page.evaluate, self.page.click, self.page.keyboard.press
        self.go, self.reload, self.close = self.page.goto, self.page.reload, self.page.close

    def resize(self, width, height=800):
        self.page.set_viewport_size({"width": width, "height": height})

    def download(self, selector):
        with self.page.expect_download() as waiting:
            self.click(selector)
        return waiting.value.path().read_bytes()


class FirefoxTab(Tab):
    def __init__(self, firefox):
        self.firefox, self.faults = firefox, []
        firefox.faults = self.faults
        self.context = firefox.send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **parameters):
        return self.firefox.send(method, context=self.context, **parameters)

    def _call(self, function):
        target = {"context": self.context}
        reply = self.firefox.send(
            "script.callFunction", functionDeclaration=function, target=target, awaitPromise=False
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return reply["result"]

    def run(self, script, argument=None):
        return json.loads(
            self._call(f"() => JSON.stringify(({script})({json.dumps(argument)}) ?? null)")["value"]
        )

    def go(self, address):
        self._send("browsingContext.navigate", url=address, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def close(self):
        self._send("browsingContext.close")

    def resize(self, width, height=800):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})

    def click(self, selector):
        """Just after a page loads or scrolls, the pointer can miss. So it moves until it is over the element."""
        find = f"document.querySelector({json.dumps(selector)})"
        for _ in range(10 * _PATIENCE):
            found = self._call(f"() => ({find}.scrollIntoView({{ block: 'center' }}), {find})")
            origin = {"type": "element", "element": {"sharedId": found["sharedId"]}}
            self._act("pointer", [{"type": "pointerMove", "x": x, "y": 0, "origin": origin} for x in (1, 0)])
            if self.run(f"() => {find}.matches(':hover')"):
                presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
                return self._act("pointer", presses)
            time.sleep(0.1)
        raise TimeoutError(f"The pointer did not reach {selector}.")

    def press(self, key):
        self._act("key", [{"type": kind, "value": _FIREFOX_KEYS[key]} for kind in ("keyDown", "keyUp")])

    def _act(self, device, actions):
        self._send("input.performActions", actions=[{"type": device, "id": device, "actions": actions}])

    def download(self, selector):
        self.click(selector)
        for _ in range(10 * _PATIENCE):
            if files := [path for path in self.firefox.downloads.glob("*.csv") if path.stat().st_size]:
                content = files[0].read_bytes()
                files[0].unlink()
                return content
            time.sleep(0.1)
        raise TimeoutError("Nothing was downloaded.")


class Firefox:
    def __init__(self, socket, downloads):
        self.socket, self.downloads, self.numbers, self.faults = socket, downloads, count(), []
        self.send("session.new", capabilities={})
        events = ["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"]
        self.send("session.subscribe", events=events)

    def send(self, method, **parameters):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv(_PATIENCE)))["type"] == "event":
            url = message["params"].get("request", {}).get("url", "")
            if not ("index.html" in url or url.startswith(("data:", "blob:"))):
                self.faults.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def open_chromium(_folder=None):
    """Gives a function from `scripts` to a new tab."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_CHROMIUM_OFFLINE)
        yield lambda scripts=True: ChromiumTab(browser, scripts)


@contextmanager
def open_firefox(folder):
    """As `open_chromium`. Scripts can be off only in a whole Firefox, so such a tab starts another."""
    with ExitStack() as stack:
        firefox = cache(
            lambda scripts: stack.enter_context(_start_firefox(folder / f"scripts-{scripts}", scripts))
        )
        yield lambda scripts=True: FirefoxTab(firefox(scripts))


@contextmanager
def _start_firefox(folder, scripts):
    """The profile and the downloads go in `folder`."""
    from websockets.sync.client import connect

    downloads, log = folder / "downloads", folder / "log"
    downloads.mkdir(parents=True)
    preferences = _FIREFOX_OFFLINE | {
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
    }
    preferences |= {"browser.download.alwaysOpenPanel": False, "javascript.enabled": scripts}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (folder / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            while not (address := re.search(r"listening on (ws://\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            with connect(f"{address[1]}/session", proxy=None, max_size=None, ping_interval=None) as socket:
                yield Firefox(socket, downloads)
        finally:
            process.terminate()
