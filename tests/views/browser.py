#!/usr/bin/python3
"""Uses flame graphs in Chromium, with pointer and keyboard. The argument is the build folder."""
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

BUILD = Path(sys.argv[1]).resolve()
CXX = BUILD / "recordings/exceptions/perf.data"
MARGIN = 10
SHOWN = """return [...document.getElementById('frames').children]
    .filter(g => g.getBoundingClientRect().width > 0)
    .map(g => ({name: g.frame.name, label: g.frame.text.textContent, element: g.frame.rect,
                box: g.frame.rect.getBoundingClientRect(),
                end: g.frame.text.getBoundingClientRect().right,
                fill: getComputedStyle(g.frame.rect).fill}))"""
Frame = dict[str, Any]


def flamegraph(*words: str | Path) -> str:
    return subprocess.check_output([BUILD / "auxflow", "flamegraph", *words], text=True)


class InChromium(unittest.TestCase):
    browser: Any

    @classmethod
    def setUpClass(cls) -> None:
        options = webdriver.ChromeOptions()
        for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"):
            options.add_argument(flag)
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "graph.svg"
        self.browser.set_window_size(1500, 900)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])

    def load(self, *words: str | Path) -> None:
        flamegraph("-o", self.file, *words)
        self.browser.get(self.file.as_uri())

    def evaluate(self, script: str) -> Any:
        self.browser.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return self.browser.execute_script(script)

    def shown(self) -> list[Frame]:
        return list(self.evaluate(SHOWN))

    def widest(self, part: str) -> Frame:
        return max((each for each in self.shown() if part in each["name"]),
                   key=lambda each: each["box"]["width"])

    def element(self, name: str) -> Any:
        return self.browser.find_element(By.ID, name)

    def point_at(self, frame: Frame) -> Any:
        return ActionChains(self.browser, duration=0).move_to_element(frame["element"])

    def assert_fills_the_window(self, frame: Frame) -> None:
        width = self.evaluate("return innerWidth")
        self.assertAlmostEqual(frame["box"]["left"], MARGIN, delta=1)
        self.assertTrue(width - MARGIN - 17 <= frame["box"]["right"] <= width - MARGIN + 1)

    def test_it_follows_the_window_and_labels_stay_in_their_frames(self) -> None:
        self.load("-i", CXX)
        for width in (2400, 700):
            self.browser.set_window_size(width, 500)
            self.assertEqual(self.evaluate("return innerWidth"), width)
            labelled = [each for each in self.shown() if each["label"]]
            self.assert_fills_the_window(labelled[0])
            self.assertGreater(len(labelled), 10)
            for frame in labelled:
                self.assertLessEqual(frame["end"], frame["box"]["right"] + 1, frame["label"])
            self.assertLess(self.element("search").rect["x"], width - 200)

    def test_the_script_shortens_names_as_the_picture_does(self) -> None:
        self.load("-i", CXX)
        drawn = [frame.findtext("{*}text") or ""
                 for frame in ElementTree.parse(self.file).iterfind("*[@id='frames']/*")]
        fitted = self.evaluate(f"return frames.map((f, i) => fit(f, {[*map(len, drawn)]}[i]))")
        self.assertGreater(sum("…" in each for each in drawn), 10)
        self.assertEqual(fitted, drawn)

    def test_a_click_zooms_and_escape_goes_back(self) -> None:
        self.load("-i", CXX)
        before = self.shown()
        self.point_at(self.widest("_Unwind_RaiseException")).click().perform()
        self.assert_fills_the_window(self.widest("_Unwind_RaiseException"))
        self.assertLess(len(self.shown()), len(before) / 2)
        ActionChains(self.browser).send_keys(Keys.ESCAPE).perform()
        self.assertEqual(len(self.shown()), len(before))
        self.point_at(self.widest("_Unwind_RaiseException")).click().perform()
        self.element("reset").click()
        self.assertEqual(len(self.shown()), len(before))

    def test_search_gives_the_share_of_the_folded_stacks(self) -> None:
        self.load("-i", CXX)
        stacks = [line.rsplit(" ", 1) for line in flamegraph("-i", CXX, "--folded").splitlines()]
        share = (sum(int(weight) for stack, weight in stacks if "__cxa_throw" in stack)
                 / sum(int(weight) for _, weight in stacks))
        ActionChains(self.browser).click(self.element("search")).send_keys("^__cxa_thr.w").perform()
        self.assertGreater(share, 0.1)
        self.assertEqual(self.element("found").text, f"found: {share:.2%}")
        self.assertEqual({each["name"] for each in self.shown()
                          if each["fill"] == "rgb(213, 95, 240)"}, {"__cxa_throw"})

    def test_hovering_shows_the_whole_name_within_the_window(self) -> None:
        self.load("-i", CXX, "--reverse")
        self.browser.set_window_size(600, 500)
        self.evaluate("scrollTo(0, 40)")
        cut = [each for each in self.shown() if "…" in each["label"] and each["box"]["top"] > 80]
        for frame in (max(cut, key=lambda each: len(each["name"])),
                      max(cut, key=lambda each: each["box"]["right"])):
            self.point_at(frame).perform()
            self.assertEqual(self.element("name").text, frame["name"])
            self.assertRegex(self.element("figures").text, r"^\d+ instructions, [\d.]+%")
            self.assertTrue(self.evaluate(
                "const box = byId('about').getBoundingClientRect();"
                "return box.top >= 0 && box.left >= 0 &&"
                "  box.right <= innerWidth && box.bottom <= innerHeight"))
        self.assertGreaterEqual(
            self.evaluate("return byId('search').getBoundingClientRect().top"), 0)
        ActionChains(self.browser).move_to_element(self.element("title")).perform()
        self.assertFalse(self.element("about").is_displayed())

    def test_a_name_stays_text(self) -> None:
        self.load("-i", BUILD / "report-recordings/names/perf.data", "-S", "main")
        self.point_at(self.widest("a<b>&")).perform()
        self.assertTrue(self.element("name").text.startswith("a<b>&\"c';"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
