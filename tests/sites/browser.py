"""A built site in headless Chromium, with no request leaving the machine."""

import re
import shutil
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import async_playwright

from tests.sites.generators import node_modules

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_LIBRARY = re.compile(r"https://cdn\.jsdelivr\.net/npm/(\w+)@[\d.]+/(.+)")
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@asynccontextmanager
async def browsing(site, width=1360):
    """A tab, and the addresses on other hosts that it has asked for. Libraries come from their packages."""
    outside, libraries = [], node_modules()  # The first call installs them, which no page can wait for.

    async def serve(request):
        path = site / request.match_info["path"]
        if path.is_dir() and not request.path.endswith("/"):
            raise web.HTTPFound(f"{request.raw_path}/")
        return web.FileResponse(path / "index.html" if path.is_dir() else path)

    async def answer(route):
        outside.append(route.request.url)
        if library := _LIBRARY.fullmatch(route.request.url):
            path = libraries / library[1] / library[2]
            await route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})
        else:
            await route.abort()

    application = web.Application()
    application.router.add_get("/{path:.*}", serve)
    async with TestServer(application) as server, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)
        origin = str(server.make_url("/"))
        tab = await browser.new_page(base_url=origin, viewport={"width": width, "height": 900})
        await tab.route(lambda url: not url.startswith(origin), answer)
        yield tab, outside
        await browser.close()
