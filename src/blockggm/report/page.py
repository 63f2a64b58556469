"""`report.html`: one file that needs no network."""

from base64 import b64encode
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report import methods, wording
from blockggm.report.gallery import Picture


def as_html(result: Findings, pictures: list[Picture]) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": wording.cell,
        "counted": counted,
        "base64": lambda data: b64encode(data).decode(),
    }
    paragraph, references = methods.describe(result)
    page = environment.get_template("report.html").render(
        result=result,
        wording=wording,
        pictures=pictures,
        edges=_for_script(result.edges),
        blocks=[] if result.blocks is None else wording.module_table(result).to_dict("records"),
        methods=paragraph,
        references=references,
        reproduction=methods.reproduction(result),
    )
    return page.encode(errors="backslashreplace")


def _for_script(edges: pd.DataFrame) -> dict[str, Any]:
    """Return the table as JSON can hold it, with no more digits than sorting needs."""
    numbers = edges.select_dtypes("float").map(lambda value: float(f"{value:.6g}"))
    table = edges.assign(**{str(name): numbers[name] for name in numbers}).astype(object)
    return {
        "columns": list(edges.columns),
        "rows": table.where(edges.notna(), None).to_numpy().tolist(),
    }
