"""A Flask application. Escaping is MarkupSafe's C extension, and JSON the standard library's."""
import json

import flask
import markupsafe

app = flask.Flask(__name__)


def render_rows(count):
    return "".join(markupsafe.escape("<td>%d & more</td>" % row * 40) for row in range(count))


@app.route("/")
def slow_handler():
    return json.dumps({"size": len(render_rows(3000))})
