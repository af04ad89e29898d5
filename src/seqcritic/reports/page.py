"""Filling in the report's template."""

import tomllib

from jinja2 import Environment, PackageLoader, StrictUndefined

from seqcritic.formats.files import TextFile
from seqcritic.formats.run import RunFolder
from seqcritic.reports.charts import charts, colour
from seqcritic.reports.gallery import captioned_gallery


def render(run: RunFolder) -> str:
    header, results = run.header(), run.results()
    recipe = TextFile(run.recipe_file).text
    names = [stage["name"] for stage in tomllib.loads(recipe)["stage"]]
    templates = Environment(
        loader=PackageLoader("seqcritic.reports"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        title=run.path.resolve().name,
        header=header,
        recipe=recipe,
        colours={name: colour(number) for number, name in enumerate(names)},
        results=results,
        splits=list(next(iter(results.values()))["splits"])[::-1] if results else [],
        charts=list(charts(run.log(), results)),
        gallery=captioned_gallery(run),
    )
