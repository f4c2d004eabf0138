"""Find objects in video and satellite imagery on ordinary CPUs. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foveate.deployments.classification import classify
    from foveate.deployments.conversions import to_pandas, to_supervision
    from foveate.deployments.costs import bench
    from foveate.deployments.counting import count
    from foveate.deployments.detection import detect, detect_array, results
    from foveate.deployments.evaluation import evaluate
    from foveate.deployments.models import export, info, load
    from foveate.deployments.relearning import learn
    from foveate.deployments.service.running import run, serve
    from foveate.deployments.service.scenes import status
    from foveate.deployments.service.sizing import check
    from foveate.deployments.sieve.running import sieve
    from foveate.deployments.snapshots import snapshot
    from foveate.deployments.training import train
    from foveate.operators.cortex.stages import STAGES
    from foveate.operators.learning.classic.estimators import HmaxClassifier, HmaxFeatures
    from foveate.stream.protocols import InputError

__all__ = [
    "STAGES",
    "HmaxClassifier",
    "HmaxFeatures",
    "InputError",
    "bench",
    "check",
    "classify",
    "count",
    "detect",
    "detect_array",
    "evaluate",
    "export",
    "info",
    "learn",
    "load",
    "results",
    "run",
    "serve",
    "sieve",
    "snapshot",
    "status",
    "to_pandas",
    "to_supervision",
    "train",
]

_HOMES = {
    "InputError": "stream.protocols",
    "STAGES": "operators.cortex.stages",
    "detect": "deployments.detection",
    "detect_array": "deployments.detection",
    "results": "deployments.detection",
    "evaluate": "deployments.evaluation",
    "info": "deployments.models",
    "load": "deployments.models",
    "run": "deployments.service.running",
    "serve": "deployments.service.running",
    "learn": "deployments.relearning",
    "HmaxClassifier": "operators.learning.classic.estimators",
    "HmaxFeatures": "operators.learning.classic.estimators",
    "classify": "deployments.classification",
    "sieve": "deployments.sieve.running",
    "bench": "deployments.costs",
    "export": "deployments.models",
    "to_pandas": "deployments.conversions",
    "to_supervision": "deployments.conversions",
    "check": "deployments.service.sizing",
    "count": "deployments.counting",
    "status": "deployments.service.scenes",
    "snapshot": "deployments.snapshots",
    "train": "deployments.training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and each actor load only what they need."""
    if name not in _HOMES:
        raise AttributeError(f"module 'foveate' has no attribute {name!r}")
    return getattr(import_module(f"foveate.{_HOMES[name]}"), name)
