"""One result, four outputs. Computes nothing.

A result names its view in a `VIEW` class attribute. `tracepipe.render.<view>.blocks(result, _)` gives its text
and Markdown, and `reports/<view>.html` its page.
"""
