import pytest

from tests.geometry.builders import model_file
from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.workers import MeshJob, MeshWorkers
from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views


@pytest.fixture(scope="session")
def workers():
    workers = MeshWorkers(Limits(), processes=1)
    yield workers
    workers.close()


def _only(results):
    if isinstance(results[0], BadObject):
        raise results[0]
    return results[0]


@pytest.fixture
def render(workers):
    def render(path, seed=0, **views):
        views = Views(**{"set": "front", "size": 128} | views)
        return _only(workers.render([MeshJob(model_file(path), seed)], Mesh(), views))

    return render


@pytest.fixture
def sample(workers):
    def sample(path, seed=0, points=2000):
        return _only(workers.sample([MeshJob(model_file(path), seed)], Mesh(), Cloud(points=points)))[0]

    return sample
