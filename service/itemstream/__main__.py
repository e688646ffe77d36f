"""Makes `python -m itemstream` the same as `itemstream`."""

import sys

from itemstream.cli.main import main

sys.exit(main())
