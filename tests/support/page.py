"""Views with real miners for the live page to show, and ways to work it."""

from itemstream.output.driver import Round, ViewDriver
from itemstream.output.latest import LatestReports
from itemstream.output.manifest import Provenance
from itemstream.store.store import Store
from itemstream.timer import now_milliseconds
from itemstream.views.view import View
from itemstream.web.served import Served
from tests.views.logs import DAY, HOUR, MONDAY, Intake, Record, counting, feed

PHONE = {"width": 390, "height": 780}


class Shop:
    """A site whose scopes are stores. Each view is given as its settings."""

    def __init__(self, new_site, main=None, **others):
        given = {"main": main or {}, **others}
        views = {name: counting(**{"min_count": 2} | own) for name, own in given.items()}
        self.site = new_site(
            LatestReports(dict.fromkeys(views, False)), served=Served(views, "store")
        )
        self.url, self._intake = self.site.url, Intake()
        self._store = Store(folds=[view.items.fold_case for view in views.values()])
        self._drivers = [
            ViewDriver(View(view, [self._store]), Provenance(name)) for name, view in views.items()
        ]
        for driver in self._drivers:
            driver.go_live()

    def sell(self, day=0, **baskets_by_store):
        """Take baskets as in "tea jam * 3, bread", so many days after Monday, 7 March 2011."""
        records = []
        for store, text in baskets_by_store.items():
            for part in text.split(","):
                items, _, times = part.partition("*")
                basket = [item.replace("_", " ") for item in items.split()]
                records += [Record(basket, None, MONDAY + day * DAY + HOUR, store)] * int(
                    times or 1
                )
        self._intake.send(records)
        feed(self._store, self._intake.log, *self._drivers)
        for driver in self._drivers:
            for scope in driver.unpublished():
                for draft in driver.drafts(scope, Round(now_milliseconds())):
                    self.site.latest.publish(*draft, driver.view.timeline(scope))
        return self


def enter(page, box, text):
    page.locator(box).focus()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def cells(page, selector):
    """Give a list's first row."""
    return page.locator(f"{selector} tbody tr").first.locator("th, td")
