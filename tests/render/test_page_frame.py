def test_a_menu_of_any_length_breaks_no_word_and_stays_on_the_page(visit):
    page = visit("long", viewport={"width": 1280, "height": 600})
    page.evaluate(
        "document.querySelector('.masthead nav').innerHTML += '<a href=#>Operators</a> '.repeat(20)"
    )
    boxes = page.eval_on_selector_all(
        ".masthead nav a, .masthead p", "all => all.map(e => e.getBoundingClientRect().toJSON())"
    )
    assert max(box["height"] for box in boxes) < 1.5 * min(box["height"] for box in boxes) < 45
    assert all(box["left"] >= 0 and box["right"] <= 1280 for box in boxes)


def test_a_timeline_that_is_not_drawn_yet_leaves_no_mark_on_the_first_screen(visit):
    page = visit("long", viewport={"width": 390, "height": 300})
    page.add_init_script("Response.prototype.json = () => new Promise(() => {})")
    page.reload()
    assert page.locator(".marker").count() and not page.locator(".marker:visible").count()
