"""What install.sh runs, from a checkout."""

import sys

from .setup import main

sys.exit(main(sys.argv[1:], from_checkout=True))
