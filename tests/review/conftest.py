import pytest
import reviews


@pytest.fixture
def add_version(registry, name, champion):
    """Registers the champion's weights under this test's name, with the given test predictions."""
    yield lambda predictions, **changes: reviews.add_version(registry, name, champion.model_dir, predictions, **changes)
    if registry.has(name):  # no run made these versions, which other tests may expect of all that are registered
        registry.client.delete_registered_model(name)
