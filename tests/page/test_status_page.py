"""The status page, as a person sees it in a browser."""

import os
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
BAD_FILE = f"it's {MARKUP}.csv"


@pytest.fixture
def lake(empty_lake):
    """A healthy table with five versions, a late one and a blocked one."""
    lake = empty_lake
    lake.land("_table.toml", "key = ['id']\ncolumns = 'n:int'")
    lake.run("init", "--landing", "landing")
    lake.land("shop/orders/1.csv", "id,n\n1,1\n")
    lake.land("shop/stock/1.csv", "id,n\n1,1\n")
    for version in range(5):
        rows = "".join(f"upsert,{key},{version},x\n" for key in range(version, 4 * version + 8))
        lake.land(f"crm/people/{version}.csv", f"_op,id,n,<b>bold</b>\n{rows}delete,{version},,\n")
        lake.run("sync")
    lake.land("shop/orders/2.csv", "id,n\n2,2\n", age_minutes=121)
    lake.land(f"shop/stock/{BAD_FILE}", f"id,n\n1,{MARKUP}\n", age_minutes=1)
    return lake


def cells(page, column):
    return page.locator(f"main table td:nth-child({column})").all_inner_texts()


def test_problems_come_first_and_a_blocked_table_shows_the_command_that_mends_it(lake, browser):
    with lake.served() as url, browser.new_context() as context:
        page, requested, dialogs = context.new_page(), [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        assert cells(page, 1) == ["shop.stock", "shop.orders", "crm.people"]
        assert cells(page, 2) == ["blocked", "late", "up to date"]
        assert cells(page, 3)[1].startswith("2h")

        page.get_by_role("link", name="shop.stock").click()
        expect(page.locator(".notice")).to_contain_text(MARKUP)
        remedy = shlex.split(page.locator("main > pre").inner_text())
        assert remedy == ["lakewright", "skip", "shop.stock", "--", BAD_FILE]
        assert page.locator("img").count() == 0

        page.get_by_role("link", name="All tables").click()
        page.get_by_role("link", name="crm.people").click()
        expect(page.get_by_role("cell", name="<b>bold</b>")).to_be_visible()
        assert page.locator("b").count() == 0
        heights = [bar.bounding_box()["height"] for bar in page.locator("svg g").all()]
        assert len(heights) == 5 and 0 < heights[0] < heights[-1]
        attach = page.locator("details", has_text="ATTACH").locator("pre")
        expect(attach).to_be_hidden()
        page.locator("details", has_text="ATTACH").locator("summary").click()
        expect(attach).to_contain_text(url)
        assert not dialogs and all(it.startswith(url) for it in requested)
    lake.run(*remedy[1:])
    lake.run("status", "shop.stock", "--check")


@pytest.mark.parametrize(("theme", "width"), [("light", 1200), ("dark", 380)])
def test_it_follows_the_theme_and_fits_the_window(lake, browser, theme, width):
    window = {"color_scheme": theme, "viewport": {"width": width, "height": 500}}
    with lake.served() as url, browser.new_context(**window) as context:
        page = context.new_page()
        for path in ["", "tables/shop.stock", "tables/crm.people"]:
            page.goto(f"{url}/{path}")
            name = f"{theme}-{path.removeprefix('tables/') or 'lake'}.png"
            page.screenshot(path=Path(os.environ["SCREENSHOTS"], name), full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            color = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (color == "rgb(255, 255, 255)") == (theme == "light")


def test_a_limited_client_sees_only_its_schemas(lake, browser):
    secret = lake.run("catalog", "create-client", "sales", "--schema", "crm")["client_secret"]

    def signed_in(password):
        return browser.new_context(http_credentials={"username": "sales", "password": password})

    with lake.served() as url, signed_in("wrong") as stranger, signed_in(secret) as client:
        assert stranger.new_page().goto(url).status == 401
        page = client.new_page()
        page.goto(url)
        assert cells(page, 1) == ["crm.people"] and "shop" not in page.content()
        page.get_by_role("link", name="Metrics").click()
        expect(page.locator("body")).to_contain_text("crm.people")
        assert "shop" not in page.content()
        assert page.goto(f"{url}/tables/shop.stock").status == 404
