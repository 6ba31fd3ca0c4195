"""Driving the console in real Chromium."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

SCREENS = {"wide": {"width": 1200, "height": 800}, "narrow": {"width": 360, "height": 740}}
# Every name but loopback's fails to resolve, so the browser can call nobody.
ONLY_LOOPBACK = "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        options = {"executable_path": shutil.which("chromium"), "args": [ONLY_LOOPBACK, "--no-proxy-server"]}
        yield playwright.chromium.launch(**options)


@contextlib.contextmanager
def device(browser, **options):
    """A script error, an alert or a breach of the console's policy fails the test."""
    faults, context = [], browser.new_context(**options)

    def note_breach(line):
        if "Content Security" in line.text and "/oauth2/" not in line.location["url"]:
            faults.append(line.text)

    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("console", note_breach)
    yield context
    context.close()
    assert faults == []


def add_authenticator(page):
    """Chromium's virtual one, built in as a phone's is, whose user always passes."""
    session = page.context.new_cdp_session(page)
    session.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasUserVerification": True, "isUserVerified": True}
    session.send("WebAuthn.addVirtualAuthenticator", {"options": options | {"hasResidentKey": True}})


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))
