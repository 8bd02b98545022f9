"""The web console in a tab of headless Chromium, used as a person would use it."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import ConsoleMessage, Locator, Page, Request, expect

from harness.connection import LOOPBACK
from harness.server import ROOT, Server

# Chromium reports every request that fails as an error in its console.
_FAILED_REQUEST = re.compile(r"Failed to load resource: (?:.* status of (\d+)|net::)")
UNREACHABLE = 0


class Console:
    """Notes every complaint of the browser, and every request that leaves the server's origin."""

    def __init__(self, page: Page, server: Server):
        self.page = page
        self.origin = f"http://{LOOPBACK}:{server.http_port}"
        self.problems: list[str] = []
        self.expected_failures: set[int] = set()  # statuses, or UNREACHABLE
        self.requests: list[Request] = []
        page.on("console", self._on_message)
        page.on("pageerror", lambda error: self.problems.append(error.stack or error.message))
        page.on("dialog", lambda dialog: self.problems.append(f"a script ran: {dialog.dismiss()}"))
        page.on("request", self._on_request)

    def _on_message(self, message: ConsoleMessage) -> None:
        failed = _FAILED_REQUEST.match(message.text)
        is_expected = failed and int(failed[1] or UNREACHABLE) in self.expected_failures
        if message.type == "error" and not is_expected:
            self.problems.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request: Request) -> None:
        self.requests.append(request)
        if urlsplit(request.url.removeprefix("blob:"))[:2] != urlsplit(self.origin)[:2]:
            self.problems.append(f"a request left for {request.url}")

    def open(self, route: str = "/", credentials: tuple[str, str] = ROOT) -> None:
        self.page.goto(f"{self.origin}/#{route}")
        self.log_in(credentials)

    def log_in(self, credentials: tuple[str, str] = ROOT) -> None:
        self.fill({"Username": credentials[0], "Password": credentials[1]}, "Log in")
        expect(self.button("Log out")).to_be_visible()
        self.settle()

    def go(self, route: str) -> None:
        self.page.goto(f"{self.origin}/#{route}")

    def follow(self, name: str) -> None:
        """A link, after which the new page has loaded."""
        noticed = self.page.evaluate_handle(
            "() => [new Promise((done) => addEventListener('hashchange', () => done()))]"
        )
        self.page.get_by_role("link", name=name, exact=True).first.click()
        noticed.evaluate("([promise]) => promise")
        self.settle()

    def settle(self) -> None:
        expect(self.page.locator("main[aria-busy]")).to_have_count(0)

    @property
    def dialog(self) -> Locator:
        return self.page.get_by_role("dialog")

    @property
    def heading(self) -> Locator:
        return self.page.get_by_role("heading", level=1)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def text(self, text: str) -> Locator:
        return self.page.get_by_text(text)

    def fill(self, fields: dict[str, str], submit: str, within: Locator | None = None) -> None:
        scope = within or self.page
        for label, value in fields.items():
            scope.get_by_label(label, exact=True).and_(self.page.locator("input, textarea")).fill(
                value
            )
        scope.get_by_role("button", name=submit, exact=True).click()

    def answer(self, opener: str, fields: dict[str, str], submit: str) -> None:
        """Opens a dialog with a button, and completes it."""
        self.button(opener).click()
        self.fill(fields, submit, self.dialog)
        expect(self.dialog).to_have_count(0)
        self.settle()

    def table(self, name: str) -> Locator:
        return self.page.get_by_role("grid", name=name, exact=True)

    def rows(self, table: str) -> Locator:
        return self.table(table).locator("tbody tr")

    def column(self, table: str, number: int) -> Locator:
        """The cells of the rows that are drawn. Columns count from 1."""
        return self.rows(table).locator(f"td:nth-child({number})")
