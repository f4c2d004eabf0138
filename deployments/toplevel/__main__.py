"""`python -m foveate`"""

from foveate.deployments.cli import main

main()
