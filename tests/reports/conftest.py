import pytest

import browsers
from common import needs_program


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(browsers.chromium, marks=needs_program("chromium")),
        pytest.param(browsers.firefox, marks=needs_program(browsers.FIREFOX)),
    ],
)
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as opened:
        yield opened
