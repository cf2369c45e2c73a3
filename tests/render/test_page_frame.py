from tests.support import write
from tracepipe.render.document import Document, Section
from tracepipe.render.document.html import to_html
from tracepipe.render.language import Translator


def test_a_long_menu_keeps_to_one_line_and_a_button_lists_all_of_it(visit, tmp_path):
    sections = [Section("Operators", ["text"], anchor=f"part-{n}") for n in range(20)]
    path = write(tmp_path / "page.html", to_html(Document("Run", sections), Translator()))
    page = visit(path, viewport={"width": 1280, "height": 600})
    links = page.locator("nav a:visible")
    assert 5 < links.count() < 20
    assert len({link.bounding_box()["y"] for link in links.all()}) == 1
    page.click("#menu")
    assert links.count() == 20
    page.keyboard.press("Escape")
    assert links.count() < 20


def test_a_timeline_that_is_not_drawn_yet_leaves_no_mark_on_the_first_screen(visit):
    page = visit("long", viewport={"width": 390, "height": 300})
    page.add_init_script("Response.prototype.json = () => new Promise(() => {})")
    page.reload()
    assert page.locator(".marker").count() and not page.locator(".marker:visible").count()
