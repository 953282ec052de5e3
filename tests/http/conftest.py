import pytest

from tests.http.serving import Remote, new_token, serving


@pytest.fixture
def port(repo):
    with serving(repo) as port:
        yield port


@pytest.fixture
def remote(cxp, port):
    """Makes a caller with a new token, from the arguments of `cxp token add`."""
    return lambda agent="ci", *flags: Remote(port, new_token(cxp, agent, *flags))
