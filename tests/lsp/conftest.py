import pytest_asyncio

from tests.lsp.editor import started


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def editor():
    """One server with default settings, shared by the tests that leave it as they found it."""
    async with started() as shared:
        yield shared
