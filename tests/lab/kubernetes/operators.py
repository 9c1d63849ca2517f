"""The process that runs the stand-ins for the Kubeflow operators."""

import functools
import sys
from pathlib import Path

from . import mpi_operator, reconcile, trainer
from .api import Api


def main(folder: Path) -> None:
    api = Api(folder)
    controllers = {
        "mpijobs": functools.partial(mpi_operator.reconcile, api),
        "trainjobs": functools.partial(trainer.reconcile_trainjob, api),
        "jobsets": functools.partial(trainer.reconcile_jobset, api),
    }
    reconcile.run(api, controllers, also=("jobs", "pods"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
