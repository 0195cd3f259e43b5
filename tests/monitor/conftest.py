import numpy as np
import pytest

import beltguard
from beltguard.alignment.sample import Scene
from beltguard.core import registry
from beltguard.monitor import plant
from beltguard.workflow.demo import write_sample
from tests.monitor.parts import Watcher


@pytest.fixture(scope="session")
def drift_model(tmp_path_factory):
    """The quickest real model, for tests of what surrounds it."""
    folder = tmp_path_factory.mktemp("drift")
    config, _ = write_sample(registry.method("alignment").job, folder / "data", tiny=True)
    return str(beltguard.train(config, folder / "run").model.path)


@pytest.fixture(scope="session")
def tag_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tags")
    config = plant.write_tag_logs(folder, 0)
    config["data"] |= {name: str(folder / config["data"][name]) for name in ("path", "reference")}
    return str(beltguard.train(config | {"method": "forest"}, folder / "run").model.path)


@pytest.fixture(scope="session")
def belt():
    """Gives a fresh frame of the belt running true or drifted, quickly."""
    rng, scene = np.random.default_rng(1), Scene((240, 136), 100)
    drawn = {drifted: scene.frame(rng, 0.12 * drifted) for drifted in (False, True)}
    return lambda drifted=False: np.clip(drawn[drifted] + rng.normal(0, 2, (136, 240, 1)), 0, 255).astype(np.uint8)


@pytest.fixture
def watcher(tmp_path):
    """Starts `beltguard watch` as a user would."""
    started = []

    def start(site, **environment):
        started.append(Watcher(tmp_path, site, environment))
        return started[-1]

    yield start
    for one in started:
        one.kill()
