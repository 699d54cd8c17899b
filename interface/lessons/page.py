"""The lessons as HTML pages that ask nothing of the network, singly or as a linked course."""

from typing import Any

from tubefit.lessons import scenes
from tubefit.lessons.active_set_replay import active_set_replay
from tubefit.lessons.cases import marks
from tubefit.lessons.document import Section
from tubefit.lessons.examples import GRID, replay_problem
from tubefit.lessons.listings import listings
from tubefit.lessons.mistakes import errata
from tubefit.lessons.models import MODELS
from tubefit.lessons.prose import explanation
from tubefit.lessons.smo_replay import smo_replay
from tubefit.support.extras import require_extra

GENERATOR = '<meta name="generator" content="tubefit">'
"""In every page, so that writing a course again can tell its own files from others."""

Content = dict[str, Any]


def lesson_page(topic: str) -> str:
    """One page: a model's derivations beside their code, with things to try; or the errata."""
    return _render("lesson.html", _content(topic))


def course() -> dict[str, str]:
    """Every page by its file's name, linked to each other and from index.html."""
    contents = {topic: _content(topic) for topic in (*MODELS, "errata")}
    links = {"index": "Index"} | {name: model.title for name, model in MODELS.items()}
    links["errata"] = "Errata"
    pages = {
        f"{topic}.html": _render("lesson.html", content | {"links": links, "here": topic})
        for topic, content in contents.items()
    }
    index = {"contents": contents, "models": MODELS, "links": links, "here": "index"}
    return {"index.html": _render("index.html", index)} | pages


def _render(template: str, content: Content) -> str:
    require_extra("lessons", "jinja2", "latex2mathml", "pygments")
    from tubefit.lessons.markup import templates

    return templates().get_template(template).render(content, generator=GENERATOR)


def _content(topic: str) -> Content:
    if topic == "errata":
        return {"document": errata(), "replays": {}}
    document, problem = explanation(topic), replay_problem(topic)
    sections = list(document.sections)

    def place(section: Section, before: str) -> str:
        sections.insert([each.anchor for each in sections].index(before), section)
        return section.scene

    data = {"grid": GRID.tolist(), "marks": [mark._asdict() for mark in marks(problem)]}
    sliders = [scenes.sweep(topic), *([scenes.outliers()] if MODELS[topic].weighted else [])]
    data |= {place(section, "a-step-along-a-line"): scene for section, scene in sliders}
    replays = {
        place(section, before): replay
        for (section, replay), before in (
            (active_set_replay(problem), "smo-the-update"),
            (smo_replay(problem), "symbols-of-the-primal"),
        )
    }
    return {
        "document": document._replace(sections=tuple(sections)),
        "listings": listings(topic),
        "replays": replays,
        "scenes": data | {"replays": {name: replay.scene() for name, replay in replays.items()}},
    }
