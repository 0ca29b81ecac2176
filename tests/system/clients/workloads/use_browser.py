"""Drives the dashboard in Chromium. Its arguments are links that sign in an owner, another user and an operator."""

import os
import sys

from playwright.sync_api import expect, sync_playwright

URL, (OWNER, STRANGER, OPERATOR) = os.environ["URL"], sys.argv[1:]
MARKUP = "<img src=x onerror=alert(1)>"
PAGES = ["overview", "nodes", "nodes/n1", "jobs", "jobs/1", "history", "timeline", "shares", "submit"]
expect.set_options(timeout=1000 * int(os.environ["PATIENCE"]))
faults = []


def visit(link, **look):
    page = browser.new_context(**look).new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(URL) or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
    page.goto(link)
    return page, page.locator("main")


def go(page, route):
    with page.expect_response(lambda response: response.url.endswith(f"view/{route}") and response.ok):
        page.goto(f"{URL}/#/{route}")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
    page, main = visit(OWNER)
    expect(page.locator("#user")).to_have_text("pbsuser1")
    expect(visit(OWNER)[0].get_by_role("alert")).to_contain_text("has been used")

    # By keyboard alone.
    while page.evaluate("document.activeElement.textContent") != "Submit":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Submit a job")
    script = f"echo '{MARKUP}'; until [ -e {os.getcwd()}/more ]; do sleep 0.1; done; echo more; sleep 300"
    for text in ["typed", "", "1:ncpus=3", "soon", "", script]:
        page.keyboard.press("Tab")
        page.keyboard.press("Control+End")
        page.keyboard.insert_text(text) if text else None
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("soon")
    page.get_by_label("Walltime").fill("10:00")
    page.keyboard.press("Enter")
    expect(page.locator("#output")).to_have_text(MARKUP)
    open("more", "w").close()
    expect(page.locator("#output")).to_contain_text("more")
    expect(main.locator("svg.plot")).to_have_count(2)

    other, theirs = visit(STRANGER)
    expect(other.locator("#user")).to_have_text("pbsuser2")
    go(other, "jobs/1")
    expect(theirs).to_contain_text("No output to show")
    expect(theirs.get_by_role("button")).to_have_count(0)
    go(other, "submit")
    other.get_by_label("Nodes and size").fill("2:ncpus=4")
    other.get_by_label("Walltime").fill("10:00")
    other.get_by_role("button", name="Submit").click()
    expect(theirs).to_contain_text("ncpus")
    go(other, "timeline")
    expect(theirs.locator("a[href='#/jobs/1'], a[href='#/jobs/2']")).to_have_count(2)
    go(other, "jobs/2")
    other.get_by_role("button", name="Hold").click()
    expect(other.get_by_role("heading", level=1)).to_contain_text("held")
    go(other, "jobs")
    expect(theirs.locator("tbody tr")).to_have_count(2)

    # A refresh that was already on its way leaves a choice alone.
    def choose_meanwhile(route):
        other.get_by_label("State").select_option("held")
        route.fulfill(content_type="text/html", body="<h1>Refreshed</h1>")

    other.route("**/view/jobs", choose_meanwhile, times=1)
    other.wait_for_event("requestfinished", lambda request: request.url.endswith("view/jobs"))
    other.get_by_role("button", name="Filter").click()
    expect(theirs.locator("tbody tr")).to_have_count(1)

    operator, controls = visit(OPERATOR)
    expect(operator.locator("#user")).to_have_text("root")
    go(operator, "nodes/n2")
    operator.get_by_label("Reason").fill(MARKUP)
    operator.get_by_role("button", name="Drain").click()
    expect(controls).to_contain_text(MARKUP)

    backgrounds = set()
    for scheme, width in [("light", 1280), ("dark", 375)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for route in PAGES:
            go(page, route)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{route} is too wide"
            assert main.locator("img").count() == 0
    assert len(backgrounds) == 2

    go(page, "jobs/1")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("deleted")
    assert page.context.cookies() == []
    page.get_by_role("button", name="Sign out").click()
    expect(main).to_contain_text("pawl login")
print(faults)
