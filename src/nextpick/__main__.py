import sys

from nextpick.cli import main

sys.exit(main())
