"""What a user sees of a model in a notebook and in a picture."""

import html
import re
from pathlib import Path

import tessera


def test_a_model_and_a_paving_show_their_reports_in_a_notebook():
    model = tessera.TreeClassifier()
    assert "iframe" not in model._repr_mimebundle_()["text/html"]
    model.fit([[0], [1]] * 20, ['<b>"low"', "high"] * 20)
    paving = tessera.invert(where="x^2 + y^2 <= 1", domain="-1:1", gap=0.1)
    for thing in model, paving:
        shown = thing._repr_mimebundle_(include=None, exclude=None)["text/html"]
        page = html.unescape(
            re.fullmatch('<iframe sandbox srcdoc="([^"<]*)" [^<]*</iframe>', shown)[1]
        )
        assert "<svg" in page and '<b>"low"' not in page


def test_a_png_tells_letters_beyond_ascii_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = set()
    for name in "é", "e\u0301", "ü", "λ", "ж", "?":
        tessera.TreeClassifier().fit([[0], [1]] * 20, ["0", name] * 20).save("model.h5")
        tessera.run("plot", "model.h5", output="model.png")
        pictures.add(Path("model.png").read_bytes())
    assert len(pictures) == 5
